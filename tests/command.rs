//! The command, as a user or a build script calls it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::TempDir;

const KERNMILL: &str = env!("CARGO_BIN_EXE_kernmill");
const SCALE: &str = include_str!("../scenes/samples/scale.ll");

struct Outcome {
    status: i32,
    out: Vec<u8>,
    error: String,
}

impl Outcome {
    fn text(&self) -> String {
        assert_eq!(self.status, 0, "{}", self.error);
        String::from_utf8_lossy(&self.out).into()
    }

    fn assert_fails(&self, status: i32, wanted: &str) {
        assert!(self.status == status && self.error.contains(wanted), "status {}: {}", self.status, self.error);
    }
}

/// A folder to run in, holding `scale.ll` and a small `uber.spv` with specialization constants.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("scale.ll", SCALE);
        folder.run("scene ubershader --size 600 -o uber.spv").text();
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn run(&self, arguments: &str) -> Outcome {
        self.run_as(Path::new(KERNMILL), arguments, &[])
    }

    fn run_as(&self, program: &Path, arguments: &str, input: &[u8]) -> Outcome {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&self.0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        Outcome {
            status: output.status.code().unwrap(),
            out: output.stdout,
            error: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

#[test]
fn optimizes_in_place_and_through_pipes() {
    let folder = Folder::new();
    let piped = folder.run_as(Path::new(KERNMILL), "opt - -O -o -", SCALE.as_bytes()).text();
    assert!(piped.contains("phi") && !piped.contains("alloca"));
    let stats = folder.run("opt scale.ll -O --stats -o scale.ll");
    assert_eq!(folder.read("scale.ll"), piped.as_bytes());
    assert!(["read", "sroa", "work=", "write"].iter().all(|row| stats.error.contains(row)), "{}", stats.error);
}

#[test]
fn bad_input_is_located_and_leaves_the_output_alone() {
    let folder = Folder::new();
    folder.write("out.ll", "old");
    folder.write("late.ll", "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n");
    let outcome = folder.run("opt late.ll -O -o out.ll");
    outcome.assert_fails(1, "late.ll:2:");
    outcome.assert_fails(1, "%a = add i32 %b, 1");
    folder.write("cut.spv", &folder.read("uber.spv")[..200]);
    folder.run("opt cut.spv -O -o out.ll").assert_fails(1, "cut.spv");
    folder.write("code.bc", b"BC\xc0\xde");
    folder.run("opt code.bc -O -o out.ll").assert_fails(1, "llvm-dis");
    folder.write("text.spv", "; SPIR-V\r\n  OpCapability Shader\r\n");
    folder.run("opt text.spv -O -o out.ll").assert_fails(1, "spirv-as");
    folder.write("nothing.spv", "");
    folder.run("opt nothing.spv -O -o out.ll").assert_fails(1, "nothing.spv: it is empty");
    folder.run("opt missing.ll -O -o out.ll").assert_fails(1, "cannot read missing.ll");
    assert_eq!(folder.read("out.ll"), b"old");
}

#[test]
fn wrong_calls_say_what_is_known() {
    let folder = Folder::new();
    folder.run("opt scale.ll --passes=gvn -o -").assert_fails(2, "newgvn");
    folder.run("opt scale.ll --passes=simplifycfg<fast> -o -").assert_fails(2, "keep-loops");
    folder.run("analyze scale.ll --print cfg").assert_fails(2, "postdom");
    folder.run("analyze scale.ll --print dom --function main").assert_fails(2, "scale");
    folder.run("opt uber.spv -O --spec 999=1 -o -").assert_fails(2, "0: bool");
    folder.run("opt scale.ll uber.spv -O -o -").assert_fails(2, "--out-dir");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_and_a_closed_pipe_are_errors() {
    let folder = Folder::new();
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    for sink in [Stdio::from(full), closed.into()] {
        let output = Command::new(KERNMILL)
            .args(["opt", "scale.ll", "-O", "-o", "-"])
            .current_dir(&folder.0)
            .stdout(sink)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).starts_with("kernmill: cannot write"));
    }
    folder.run("opt uber.spv -o /dev/full").assert_fails(1, "cannot write /dev/full: No space left");
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_halfway_leaves_the_old_file() {
    let folder = Folder::new();
    folder.run("scene chain --size 30000 -o chain.ll").text();
    folder.write("out.ll", "old");
    folder.write("limited.sh", format!("trap '' XFSZ; ulimit -f 400; exec '{KERNMILL}' opt chain.ll -o out.ll"));
    folder.run_as(Path::new("sh"), "limited.sh", &[]).assert_fails(1, "cannot write out.ll: File too large");
    assert_eq!(folder.read("out.ll"), b"old");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 5);
}

#[test]
fn a_large_file_may_be_its_own_output() {
    let folder = Folder::new();
    folder.run("scene chain --size 30000 -o chain.ll").text();
    let expected = folder.run("opt chain.ll --passes=mem2reg -o -").text();
    folder.run("opt chain.ll --passes=mem2reg -o chain.ll").text();
    assert!(folder.read("chain.ll") == expected.as_bytes());
}

#[test]
#[cfg(unix)]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    // It is all one hole, and larger than any memory that could hold it.
    fs::File::create(folder.0.path().join("huge.ll")).unwrap().set_len(1 << 40).unwrap();
    for call in ["opt huge.ll -o -", "analyze huge.ll --print dom", "spirv-opt huge.ll -o -"] {
        folder.run(call).assert_fails(1, "huge.ll: an input of 2 GiB or more is not supported");
    }
}

#[test]
fn a_printed_pipeline_parses_back_to_itself() {
    let folder = Folder::new();
    let printed = folder.run("opt -O --preserve-bindings --print-pipeline").text();
    assert!(printed.contains("bonus-inst-threshold=1"));
    assert_eq!(folder.run(&format!("opt --passes={} --print-pipeline", printed.trim())).text(), printed);
}

#[test]
fn every_analysis_prints_in_every_form() {
    let folder = Folder::new();
    folder.run("opt scale.ll --passes=mem2reg -o ssa.ll").text();
    let json = |analysis: &str| {
        let report: serde_json::Value =
            serde_json::from_str(&folder.run(&format!("analyze ssa.ll --print {analysis} --json")).text()).unwrap();
        report["functions"][0].clone()
    };
    assert_eq!(json("rpo")["rpo"], serde_json::json!(["entry", "test", "body", "step", "done"]));
    assert_eq!(json("dom")["dom"][1], serde_json::json!({"block": "test", "idom": "entry"}));
    assert_eq!(json("postdom")["postdom"][1]["ipdom"], "done");
    assert_eq!(json("loops")["loops"][0]["latches"][0], "step");
    assert_eq!(json("scev<max-values=500>")["loops"][0]["backedge_taken"], "256");
    let load = &json("memory")["memory"][1];
    assert_eq!([&load["access"], &load["defining"], &load["clobber"]], ["body:0", "test:phi", "entry"]);
    for analysis in ["rpo", "dom", "postdom", "loops", "memory", "scev"] {
        assert!(folder.run(&format!("analyze ssa.ll --print {analysis}")).text().contains("test"));
        assert!(folder.run(&format!("analyze uber.spv --print {analysis} --dot")).text().starts_with("digraph"));
    }
}

#[test]
fn one_bad_file_does_not_stop_a_batch() {
    let folder = Folder::new();
    folder.write("bad.ll", "define");
    folder.run("opt bad.ll scale.ll uber.spv -O --out-dir out").assert_fails(1, "1 of 3 files failed");
    assert_eq!(folder.read("out/scale.ll"), folder.run("opt scale.ll -O -o -").out);
    assert_eq!(folder.read("out/uber.spv"), folder.run("opt uber.spv -O -o -").out);
    folder.run("opt scale.ll out/scale.ll -O --out-dir again").assert_fails(2, "same file");
}

#[test]
fn the_number_of_threads_changes_no_byte() {
    let folder = Folder::new();
    for name in ["big.ll", "big.spv"] {
        folder.run(&format!("scene uber --size 30000 -o {name}")).text();
        let [one, three, most] =
            [1, 3, 60_000].map(|threads| folder.run(&format!("opt {name} -O --threads {threads} -o -")));
        assert!(one.status == 0 && one.out == three.out && one.out == most.out, "{}", one.error);
    }
}

#[test]
fn stands_in_for_spirv_opt() {
    let folder = Folder::new();
    let optimized = folder.run("opt uber.spv -O -o -").out;
    assert_eq!(folder.run("spirv-opt -o - --skip-validation uber.spv --target-env=vulkan1.1 -O").out, optimized);
    folder.write(
        "flags.cfg",
        "\u{feff}# a comment\r\n--set-spec-const-default-value \"0:true 1:false\"\r\n\t--freeze-spec-const -O\r\n",
    );
    let frozen = folder.run("spirv-opt -Oconfig=flags.cfg uber.spv -o -");
    assert!(frozen.status == 0 && frozen.out.len() < optimized.len(), "{}", frozen.error);
    assert!(folder.run("spirv-opt --version").text().contains("kernmill"));
    let refused = folder.run("spirv-opt --eliminate-dead-members uber.spv -o -");
    refused.assert_fails(2, "--eliminate-dead-members");
    assert!(refused.error.starts_with("error: line 0: "), "{}", refused.error);
    let timed = folder.run("spirv-opt -O --time-report uber.spv -o -");
    assert!(timed.out == optimized && timed.error.contains("\nnewgvn "), "{}", timed.error);
    let printed = folder.run("spirv-opt --ssa-rewrite --print-all --strip-debug uber.spv -o -");
    assert_eq!(printed.out, folder.run("spirv-opt --ssa-rewrite --strip-debug uber.spv -o -").out);
    let listings: Vec<&str> = printed.error.split("; IR ").skip(1).collect();
    assert_eq!(listings.iter().map(|text| text.contains("OpName")).collect::<Vec<_>>(), [true, true, false]);
    assert!(listings[0].starts_with("before pass mem2reg\nOpCapability Shader\n"), "{}", listings[0]);
    folder.run("spirv-opt --target-env=vulkan1.0 uber.spv -o -").assert_fails(1, "at most 1.0");
    folder.run("spirv-opt --max-id-bound=5 uber.spv -o -").assert_fails(1, "--max-id-bound");
    folder.run("spirv-opt -O scale.ll -o -").assert_fails(1, "not SPIR-V");
    #[cfg(unix)]
    {
        let link = folder.0.path().join("spirv-opt");
        std::os::unix::fs::symlink(KERNMILL, &link).unwrap();
        assert_eq!(folder.run_as(&link, "-O - -o -", &folder.read("uber.spv")).out, optimized);
    }
}

#[test]
fn a_page_of_a_megakernel_holds_only_a_window() {
    let folder = Folder::new();
    folder.run("scene diamonds --size 20000 -o big.ll").text();
    let page = folder.run("view big.ll --passes=mem2reg --lines 100 --at 50 -o -").text();
    assert!(page.len() < 100_000 && page.contains("\"shown\":100"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_draws_names_as_text_and_marks_uses() {
    let folder = Folder::new();
    folder.write("odd.ll", SCALE.replace("%third", "%\"</script><img src=x>\""));
    let click =
        "<script>document.querySelector('#after [data-name=whole]').click(); const nav = document.querySelector('nav');
        nav.dataset.overflow = nav.scrollWidth - nav.clientWidth</script></body>";
    folder.write("page.html", folder.run("view odd.ll -O -o -").text().replace("</body>", click));
    let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let (sandbox, path) = (if is_root { " --no-sandbox" } else { "" }, folder.0.path().display());
    let arguments =
        format!("--headless {quiet}{sandbox} --user-data-dir={path}/profile --dump-dom file://{path}/page.html");
    let dom = folder.run_as(Path::new("chromium"), &arguments, &[]).text();
    let drawn = &dom[dom.find("<section id=\"after\"").unwrap()..dom.find("</main>").unwrap()];
    assert!(drawn.contains("&lt;img src=x&gt;") && !drawn.contains("<img src=\"x\""), "{drawn}");
    assert_eq!(drawn.matches("name marked").count(), 2);
    assert!(
        drawn.contains("class=\"pressure\"") && !drawn.contains("class=\"added\""),
        "`inline` changes nothing here"
    );
    assert!(drawn.contains("<path class=\"back\"") && drawn.contains("= use("));
    assert!(dom.contains("<nav data-overflow=\"0\">"), "the table of passes is wider than its panel");
}

#[cfg(unix)]
impl Folder {
    /// Runs a script in which `$K` is the command.
    fn shell(&self, script: &str) -> Outcome {
        self.write("script.sh", format!("set -e; K='{KERNMILL}'\n{script}"));
        self.run_as(Path::new("sh"), "script.sh", &[])
    }

    fn temporary_files(&self) -> Vec<fs::DirEntry> {
        let entries = fs::read_dir(&self.0).unwrap().map(Result::unwrap);
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(".kernmill")).collect()
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_descriptor_is_written_where_it_stands() {
    let folder = Folder::new();
    let module = folder.run("opt scale.ll -o -").text();
    for (name, number) in
        [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3), ("/proc/self/fd/4", 4), ("link", 1)]
    {
        for (redirection, kept) in [(">", ""), (">>", "old\n")] {
            folder.write("log", "old\n");
            let commands = format!("echo before >&{number}; $K opt scale.ll -o {name}; echo after >&{number}");
            folder.shell(&format!("ln -sf /dev/stdout link; {{ {commands}; }} {number}{redirection} log")).text();
            assert_eq!(folder.read("log"), format!("{kept}before\n{module}after\n").as_bytes(), "{name}");
        }
    }
    folder.run("opt scale.ll -o /dev/fd/999").assert_fails(1, "cannot write /dev/fd/999");
}

#[test]
#[cfg(unix)]
fn a_dangling_link_is_followed() {
    let folder = Folder::new();
    folder.shell("mkdir sub; ln -s sub/second first; ln -s out.ll sub/second; $K opt scale.ll -o first").text();
    assert_eq!(folder.read("sub/out.ll"), folder.run("opt scale.ll -o -").out);
    assert!(folder.0.path().join("first").is_symlink());
    folder.shell("ln -s cycle cycle; $K opt scale.ll -o cycle").assert_fails(1, "cannot write cycle");
}

#[test]
#[cfg(unix)]
fn a_temporary_file_is_private_and_goes_with_a_signal() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::ExitStatusExt;

    let folder = Folder::new();
    folder.shell("$K scene chain --size 200000 -o chain.ll; echo old > out.ll; chmod 640 out.ll").text();
    // The limit on a file's size sends a signal in the middle of the write.
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -c 0; ulimit -f 400; exec \"$0\" opt chain.ll -o out.ll", KERNMILL]);
    assert!(limited.current_dir(&folder.0).status().unwrap().signal().is_some());
    assert!(folder.read("out.ll") == b"old\n" && folder.temporary_files().is_empty());

    let mut child =
        Command::new(KERNMILL).args(["opt", "chain.ll", "-o", "out.ll"]).current_dir(&folder.0).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        if let Some(Ok(about)) = folder.temporary_files().first().map(fs::DirEntry::metadata) {
            assert_eq!(about.permissions().mode() & 0o777 & !0o640, 0);
            folder.shell(&format!("kill -TERM {}", child.id())).text();
            break;
        }
    }
    child.wait().unwrap();
    assert!(folder.temporary_files().is_empty());
    assert_eq!(fs::metadata(folder.0.path().join("out.ll")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn only_a_line_number_follows_the_name_directly() {
    let folder = Folder::new();
    folder.write("cut.spv", &folder.read("uber.spv")[..1001]);
    for call in ["opt cut.spv -o -", "analyze cut.spv --print dom", "view cut.spv -o -", "spirv-opt cut.spv -o -"] {
        folder.run(call).assert_fails(1, "cut.spv: ");
    }
}

#[test]
fn a_module_of_comments_can_be_read_again() {
    let folder = Folder::new();
    folder.write("notes.ll", "; nothing yet\n");
    folder.run("opt notes.ll -O -o notes.ll").text();
    assert!(folder.run("opt notes.ll -O -o -").text().starts_with(';'));
}

#[test]
fn the_edits_of_one_pass_in_one_function_are_logged() {
    let folder = Folder::new();
    let function = |name| format!("define i8 @{name}(i8 %x) {{\n %y = add i8 %x, 0\n ret i8 %y\n}}\n");
    folder.write("two.ll", function("f") + &function("g"));
    let log = folder.run("opt two.ll -O -o out.ll --log-edits instsimplify:g").error;
    assert!(log.starts_with("function g\nreplace") && !log.contains("function f"), "{log}");
    folder.run("opt two.ll --passes=adce -o out.ll --log-edits licm").assert_fails(2, "no pass `licm`");
}

#[test]
fn the_report_names_what_was_left_undone_and_why() {
    let folder = Folder::new();
    folder.write("kernel.ll", include_str!("files/report/kernel.ll"));
    let report: serde_json::Value = serde_json::from_str(&folder.run("report kernel.ll --json").text()).unwrap();
    let entry = &report["entry_points"][0];
    let first = |list: &str| entry[list]["worst"][0].clone();
    let story =
        |row: serde_json::Value| (row["at"]["line"].as_u64(), row["reason"].to_string(), row["cause"]["line"].as_u64());
    assert_eq!(story(first("loads_in_loops")), (Some(5), "\"pinned\"".into(), Some(7)));
    assert_eq!(story(first("loops_not_unrolled")), (Some(9), "\"count_not_constant\"".into(), None));
    // The barrier that only the first workgroup reaches is right.
    assert_eq!(story(first("warnings")), (Some(8), "\"barrier\"".into(), Some(9)));
    assert_eq!((&entry["warnings"]["total"], &entry["divergent_loops"]["total"]), (&1.into(), &1.into()));
    assert_eq!(
        (&first("locals_in_memory")["variable"], &first("locals_in_memory")["cause"]["line"]),
        (&"history".into(), &6.into())
    );
    assert_eq!(entry["callees"], serde_json::json!([{ "name": "mix", "instructions": 2, "own": 2 }]));
    assert!(folder.run("report kernel.ll").text().contains("sum.cu:5 in sum (depth 1): it may be written at sum.cu:7"));
}

#[test]
fn the_report_warns_of_derivatives_and_descriptors_and_lists_unused_bindings() {
    let (folder, text) = (Folder::new(), include_str!("files/report/images.spvasm"));
    let report = |text: &str| {
        folder.write("in.spv", kernmill_testkit::write(&kernmill_testkit::parse(text)));
        folder.run("report in.spv").text()
    };
    let warned = report(text);
    assert!(
        warned.contains("shade.frag:2 in shade: a derivative may") && warned.contains("is not NonUniform"),
        "{warned}"
    );
    assert!(warned.ends_with("no entry point uses\n    set 0 binding 3 `spare`\n"), "{warned}");
    let page = folder.run("view in.spv -O -o -").text();
    assert!(page.contains("shade.frag:1  void shade() {") && page.contains("\"diverges\":true"));

    // A discard parts no lanes that go on, and the index is now declared.
    let mended = text
        .replace("OpCapability ImageQuery", "OpCapability ImageQuery\nOpCapability ShaderNonUniform")
        .replace("OpDecorate %place", "OpDecorate %texture NonUniform\nOpDecorate %place")
        .replace("%known %end\n", "%known %gone\n%gone = OpLabel\nOpKill\n");
    assert!(!report(&mended).contains("Warnings"), "{}", report(&mended));
}

#[test]
fn the_analyses_of_a_gpu_print_in_every_form_after_passes() {
    let folder = Folder::new();
    folder.write("kernel.ll", include_str!("files/report/kernel.ll"));
    let json = |analysis: &str| {
        for form in ["", " --dot"] {
            assert!(folder.run(&format!("analyze kernel.ll -O --print {analysis}{form}")).text().contains("sum"));
        }
        let text = folder.run(&format!("analyze kernel.ll -O --print {analysis} --json")).text();
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["functions"][0].clone()
    };
    assert_eq!(json("uniformity<precise>")["divergent"]["branches"], serde_json::json!(["loop"]));
    assert_eq!(json("uniformity")["divergent"]["branches"], serde_json::json!(["entry", "loop"]));
    assert_eq!(json("liveness<max-values=1>")["liveness"][1]["cut"], true);
    assert_eq!(json("pressure")["pressure"]["peak"]["divergent"], 2);
    assert_eq!(json("resources")["resources"][0]["kind"], "argument");
}
