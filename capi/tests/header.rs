//! The committed header is the one that cbindgen generates.

#[test]
fn header_is_current() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut generated = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate().unwrap().write(&mut generated);
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write("include/kernmill.h", &generated).unwrap();
    }
    assert!(std::fs::read("include/kernmill.h").unwrap() == generated, "run this test again with UPDATE_HEADER=1");
}
