//! Links the command so that it starts sooner. A small shader takes about as long to optimize as a process takes to load.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    let is_static = setting("FEATURE").split(',').any(|feature| feature == "crt-static");
    if setting("OS") == "linux" && setting("ENV") == "gnu" && !is_static {
        // At a fixed address its tables need no relocation, which would copy each of their pages at every start.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
