//! JSCoP export and import: the worked experiments, the way to and from Polly, and edits of every kind.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, assert_has};

/// Makes the IR that LLVM's own passes leave in canonical form, with its names.
const CANONICAL_IR: &str = "clang-22 -O1 -g -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm regions.c -o raw.ll
    opt-22 -S raw.ll -o regions.ll -passes='function(mem2reg,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate,indvars),\
instcombine<no-verify-fixpoint>,loop-simplify)'
    clang-22 -w regions.ll -o plain";

/// One function of `regions.c`, and its exported file.
pub struct Region {
    pub folder: Folder,
    function: &'static str,
    path: String,
    pub exported: Value,
    pub results: String,
}

impl Region {
    pub fn of(function: &'static str) -> Self {
        let folder = Folder::new();
        folder.run(CANONICAL_IR);
        let path = folder.run(&format!("polynest --only-function {function} jscop export regions.ll --dir edits")).out;
        let path = path.trim().to_owned();
        let (exported, results) = (serde_json::from_slice(&folder.read(&path)).unwrap(), folder.run("./plain").out);
        Self { folder, function, path, exported, results }
    }

    pub fn save(&self, text: impl AsRef<[u8]>) {
        self.folder.write(&self.path, text);
    }

    /// Saves the export with values put at JSON pointers; null removes what is there.
    fn edit(&self, changes: &[(&str, Value)]) -> &Self {
        let mut document = self.exported.clone();
        for (pointer, value) in changes {
            let (parent, key) = pointer.rsplit_once('/').unwrap();
            match (document.pointer_mut(parent).unwrap(), key.parse::<usize>()) {
                (Value::Array(items), Ok(at)) if value.is_null() => _ = items.remove(at),
                (Value::Array(items), Ok(at)) => items.insert(at, value.clone()),
                (Value::Object(keys), _) if value.is_null() => _ = keys.remove(key),
                (object, _) => object[key] = value.clone(),
            }
        }
        self.save(format!("{document:#}"));
        self
    }

    pub fn import(&self, options: &str) -> String {
        format!(
            "polynest --only-function {} --count-runs {options} opt regions.ll --import-jscop edits -o new.o --remarks",
            self.function
        )
    }

    /// The new program's results, and how often its new code ran.
    pub fn run(&self) -> (String, u32) {
        let run = self.folder.run("clang-22 new.o -lomp -o new; OMP_NUM_THREADS=3 ./new");
        (run.out, run.err.trim().parse().unwrap())
    }

    /// Requires the same results, and returns the verdict and the number of runs of the new code.
    #[track_caller]
    fn keeps_results(&self, options: &str) -> (String, u32) {
        let verdict = self.folder.run(&self.import(options)).err;
        assert_has(&verdict, "transformed: schedule imported");
        let (results, runs) = self.run();
        assert!(results == self.results && runs > 0, "{runs} runs gave\n{results}and not\n{}", self.results);
        (verdict, runs)
    }

    #[track_caller]
    fn is_refused(&self, parts: &[&str]) {
        _ = fs::remove_file(self.folder.path("new.o"));
        self.folder.refuse(&self.import(""), &[parts, &["polynest: error: edits/"]].concat());
        assert!(!self.folder.path("new.o").exists());
    }
}

/// Times for the two statements of `product`, whose loops are i, j and i, j, k.
fn product_times(first: &str, second: &str) -> [(&'static str, Value); 2] {
    [
        ("/statements/0/schedule", json!(format!("[p_0, p_1] -> {{ Stmt0[i, j] -> {first} }}"))),
        ("/statements/1/schedule", json!(format!("[p_0, p_1] -> {{ Stmt1[i, j, k] -> {second} }}"))),
    ]
}

#[test]
fn the_worked_experiments_keep_their_results() {
    let folder = Folder::new();
    let compile = "-O3 -g -fno-discard-value-names -Rpass=polynest -Rpass-analysis=polynest";
    for (experiment, program, signs) in [
        ("interchange", "product", &["j vectorized"][..]),
        ("tiling", "product", &["for (k_tile", "j vectorized"]),
        ("skewing", "stencil", &["i and j skewed", "i vectorized by 4"]),
        ("fusion", "passes", &["out[i - 1][j] ="]),
        ("layout", "squares", &["transposed[k][j]", "j vectorized"]),
    ] {
        let source = format!("\"$ROOT\"/jscop/{program}.c");
        let run = |name: &str| folder.run(&format!("for size in 0 3 131; do ./{name} $size; done")).out;
        folder.run(&format!("clang-22 -O1 {source} -o plain"));
        let import = format!("polynest --skip-function main --import-jscop \"$ROOT\"/jscop/{experiment}");
        let remarks = folder.run(&format!("{import} cc {compile} {source} -o edited")).err;
        ["transformed: schedule imported"].iter().chain(signs).for_each(|sign| assert_has(&remarks, sign));
        assert_eq!(run("edited"), run("plain"), "{experiment}");
    }
    let script =
        format!("cd \"$ROOT\"/jscop; polynest --import-jscop illegal cc {compile} stencil.c -o \"$OLDPWD\"/illegal");
    let message = fs::read_to_string(format!("{}/jscop/illegal/message.txt", crate::ROOT)).unwrap();
    folder.refuse(&script, &[&message]);
    assert!(!folder.path("illegal").exists());
}

#[test]
fn every_export_imports_again() {
    let folder = Folder::new();
    folder.run("clang-22 -O1 regions.c -o plain");
    for options in ["", "--force --tile-size=5 --parallel --jscop-schedule=chosen --jscop-postfix=chosen"] {
        let build = |way| {
            format!("polynest {options} --skip-function main --{way}-jscop files cc -O3 -Rpass=polynest regions.c")
        };
        let exported = folder.run(&format!("{} -c", build("export"))).err;
        assert!(!exported.contains("warning"), "{exported}");
        let imported = folder.run(&build("import")).err;
        assert!(imported.matches("schedule imported").count() >= 6, "{imported}");
        assert_eq!(folder.run("./a.out").out, folder.run("./plain").out);
    }
    assert_has(&folder.run("cat files/product*.chosen").out, "floor(");
}

#[test]
fn files_travel_to_polly_and_back() {
    let polly = "opt-22 -polly-process-unprofitable -polly-import-jscop-dir=edits regions.ll";
    for function in ["product", "stencil", "shaped"] {
        let region = Region::of(function);
        let polly = format!("{polly} -polly-only-func={function}");
        // Polly reads no symbolic size, not even its own.
        region.edit(&Vec::from_iter((function == "shaped").then_some(("/arrays", Value::Null))));
        let ours = format!(
            "{polly} -passes='polly-custom<import-jscop;ast;codegen>' -o polly.bc; clang-22 -w polly.bc; ./a.out"
        );
        let run = region.folder.run(&ours);
        assert_has(&run.err, "Reading JScop");
        assert_eq!(run.out, region.results);
        region.folder.run(&format!("rm edits/*; {polly} -passes='polly-custom<export-jscop>' -disable-output"));
        region.keeps_results("");
    }
}

#[test]
fn schedules_of_any_form_are_followed() {
    let region = Region::of("product");
    for (first, second) in [
        ("[0, j, i, 0]", "[1, k, j, i]"),
        ("[0, 0, 0, i, j]", "[1, floor(j/8), k, -i, j mod 8]"),
        ("[i + j, i - j, 0]", "[i + j, i - j, 3k + 1]"),
        ("[2i, 0, j]", "[2i + 1, k, j]"),
        ("[j mod 3, j, i, -1]", "[j mod 3, j, i, k]"),
        ("[0, i, j]", "[1 + k + p_0, i, j] : i < 7; Stmt1[i, j, k] -> [1 + k, -j, i] : i >= 7"),
        ("[0, 0, 0]", "[1, k, 0]"),
        ("[-1, max(i, j), min(i, j)]", "[k, 1000i + j, 0]"),
    ] {
        region.edit(&product_times(first, second)).keeps_results("");
    }
    let (verdict, _) =
        region.edit(&product_times("[0, i, j, 0]", "[1, floor(i/4), k, j]")).keeps_results("--parallel --force");
    assert_has(&verdict, "i in parallel");
    assert_has(&region.folder.run("nm new.o").out, "GOMP_parallel");
}

#[test]
fn a_broken_dependence_is_named_with_a_pair_of_iterations() {
    let region = Region::of("product");
    let pair = ["breaks a dependence on c (MemRef0)", "Stmt1[0, 0, 0] (line 19, i = 0, j = 0, k = 0) writes c[0][0]"];
    region.edit(&product_times("[i, j, 0, 0]", "[i, j, 1, -k]"));
    region.is_refused(&[
        pair[0],
        pair[1],
        "Stmt1[0, 0, 1] (line 19, i = 0, j = 0, k = 1) reads c[0][0]",
        "other way round",
    ]);
    region.edit(&product_times("[i, j, 0]", "[i, j, 1]")).is_refused(&[pair[0], pair[1], "the same time"]);
    region
        .edit(&product_times("[i, j, k]", "[i, j, k]"))
        .is_refused(&["statements[0].schedule", "undeclared variable"]);
    region
        .edit(&product_times("[1, i, j, 0]", "[0, i, j, k]"))
        .is_refused(&[pair[0], "Stmt0[0, 0] (line 18, i = 0, j = 0)"]);
}

#[test]
fn a_narrowed_context_goes_into_the_guard() {
    let region = Region::of("stencil");
    let size = region.exported["parameters"].as_object().unwrap().iter().find(|(_, name)| *name == "n").unwrap().0;
    let context =
        |condition: &str| ("/context", json!(format!("[p_0, p_1] -> {{ : {} }}", condition.replace('N', size))));
    // `main` calls it with the sizes 0, 1, 5, 24 and 37, of which the last three have inner points.
    for (condition, runs) in [("N > 0", 3), ("N >= 30", 1), ("N mod 8 = 0", 1), ("N < 6 or N > 30", 2)] {
        assert_eq!(region.edit(&[context(condition)]).keeps_results("").1, runs, "{condition}");
    }
    // Running the points of one step after those of the next is legal only if there is no next step.
    let steps = if size == "p_0" { "p_1" } else { "p_0" };
    let backwards = ["0", "1"].map(|at| json!(format!("{{ Stmt{at}[t, i, j] -> [-t, {at}, i, j] }}")));
    let backwards =
        [("/statements/0/schedule", backwards[0].clone()), ("/statements/1/schedule", backwards[1].clone())];
    region.edit(&backwards).is_refused(&["breaks a dependence"]);
    region.edit(&[&backwards[..], &[context(&format!("{steps} <= 1"))]].concat()).keeps_results("");
    region.edit(&[context("N < 0")]).is_refused(&["context", "rules out all"]);
}

fn access(statement: usize, counters: &str, place: &str) -> Value {
    json!(format!("[p_0] -> {{ Stmt{statement}[{counters}] -> {place} }}"))
}

#[test]
fn changed_accesses_are_proven_or_need_the_flag() {
    let region = Region::of("temporary");
    let added =
        |sizes: Value| ("/arrays/3", json!({"name": "T", "sizes": sizes, "type": "double", "allocation": "heap"}));
    let moved = |write: &str, read: &str| {
        [
            ("/statements/0/accesses/1/relation", access(0, "i, j", write)),
            ("/statements/1/accesses/0/relation", access(1, "i, j", read)),
        ]
    };
    for sizes in [json!(["40", 40]), json!(["40", "p_0"])] {
        region.edit(&[&moved("T[j, i]", "T[j, i]")[..], &[added(sizes)]].concat()).keeps_results("");
    }
    // One cell is enough once the loops are fused, and not before.
    let contracted = [&moved("T[0]", "T[0]")[..], &[added(json!(["1"]))]].concat();
    region.edit(&contracted).is_refused(&["cannot be shown to keep the results", "--unchecked-accesses"]);
    let fused = [
        ("/statements/0/schedule", access(0, "i, j", "[i, j, 0]")),
        ("/statements/1/schedule", access(1, "i, j", "[i, j, 1]")),
    ];
    let (verdict, _) = region.edit(&[&contracted[..], &fused].concat()).keeps_results("--parallel --force");
    assert!(!verdict.contains("parallel"), "{verdict}");
    region
        .edit(&[&moved("T[i, j]", "T[i, j]")[..], &[added(json!(["40", "0"]))]].concat())
        .is_refused(&["sizes[1]", "positive"]);
    region.edit(&moved("T[i, j]", "T[i, j]")).is_refused(&["accesses[1].relation", "`T` is not declared"]);

    // `b` is the caller's, so it has to end up as it would have.
    let transposed = [("/statements/1/accesses/1/relation", access(1, "i, j", "MemRef2[40j + i]"))];
    region.edit(&transposed).is_refused(&["statements[1].accesses[1].relation", "b may end up with other contents"]);
    region.folder.run(&region.import("--unchecked-accesses"));
    let expected = region.folder.run("clang-22 -DTRANSPOSED regions.c; ./a.out").out;
    assert!(region.run().0 == expected && expected != region.results);
}

#[test]
fn a_scalar_can_be_expanded_into_an_added_array() {
    let region = Region::of("scalar");
    let arrays = region.exported["arrays"].as_array().unwrap();
    let scalar = arrays.iter().find(|array| array["source"] == "sum").unwrap()["name"].as_str().unwrap();
    let mut document = region.exported.clone();
    document["arrays"].as_array_mut().unwrap().push(json!({"name": "Sums", "sizes": ["24"], "type": "double"}));
    region.save(document.to_string().replace(&format!("-> {scalar}["), "-> Sums["));
    // The size 37 does not fit the array, and takes the original loops.
    assert_eq!(region.keeps_results("").1, 3);
}

#[test]
fn files_import_as_editors_save_them() {
    let region = Region::of("product");
    let mut document = region.exported.clone();
    document["comment"] = json!({"tried": ["tiles of 32", 1.5, null]});
    document["statements"][0]["note"] = json!("überall");
    document.sort_all_objects();
    let text = format!("{document:#}");
    region.folder.write("edits/.#backup.jscop", "");
    for saved in [format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), text.replace("  ", "\t"), document.to_string()]
    {
        region.save(saved);
        region.keeps_results("");
    }
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let region = Region::of("product");
    let schedule = |text: &str| ("/statements/0/schedule", json!(format!("[p_0, p_1] -> {{ {text} }}")));
    let nested = format!("Stmt0[i, j] -> [{}i{}, j, 0, 0]", "(".repeat(5000), ")".repeat(5000));
    let relation = "/statements/0/accesses/0/relation";
    for (change, parts) in [
        (("/context", Value::Null), &["missing field `context`"][..]),
        (("/context", json!(7)), &["expected a string", "line 4"]),
        (("/context", json!("[p_0] -> { : p_0 > 0 }")), &["context", "has 1 parameter, but the region has 2"]),
        (("/context", json!("[p_0, p_1] -> { [i] : i > 0 }")), &["context", "parameters alone"]),
        (("/statements/1", Value::Null), &["1 statement, but the region has 2", "line 19"]),
        (("/statements/0", Value::Null), &["1 statement", "Stmt1 has 3 dimensions", "line 18"]),
        (("/statements/1/accesses/0", Value::Null), &["statements[1].accesses", "3 in the file, and 4 in the region"]),
        (("/statements/0/accesses/0/kind", json!("read")), &["accesses[0]", "write of c"]),
        (("/statements/0/name", json!("Other")), &["is for Stmt0", "name is Other"]),
        (("/statements/0/domain", json!("{ Stmt0[i, j] : 0 <= i, j < 3 }")), &["statements[0].domain", "lacks Stmt0["]),
        (("/arrays/2", Value::Null), &["2 arrays", "none corresponds to b"]),
        (("/arrays/0/type", json!("float")), &["arrays[0]", "holds double"]),
        (("/arrays/3", json!({"name": "T", "sizes": [], "type": "real"})), &["arrays[3].type", "none of"]),
        ((relation, json!("{ Stmt0[i, j] -> MemRef0[i, j] }")), &["2 subscripts", "1 dimension"]),
        ((relation, json!("{ Stmt0[i, j] -> MemRef0[o] }")), &["more than one element"]),
        (schedule("Stmt0[i, j] -> [i, j, 0, 0"), &["statements[0].schedule", "brackets"]),
        (schedule("Stmt0[i, j] -> [i * j, j, 0, 0]"), &["statements[0].schedule", "not one affine map"]),
        (schedule("Stmt0[i] -> [i, 0, 0, 0]"), &["1 dimension", "2 loops"]),
        (schedule("Stmt0[i, j] -> [i, j, 0]"), &["statements[1].schedule", "4 dimensions", "has 3"]),
        (schedule("Stmt0[i, j] -> [i, j, 0, 0] : j != 2"), &["misses instances of Stmt0", "Stmt0[0, 2]"]),
        (schedule("Stmt0[i, j] -> [i, j, 0, t] : 0 <= t < 2"), &["more than one time"]),
        (schedule("Stmt0[i, j] -> [i, j, 0, 99999j]"), &["limit of 65536"]),
        (schedule("Stmt0[i, j] -> [i, j, 0, 9^99999999]"), &["digits in an exponent"]),
        (schedule(&nested), &["32 nested brackets"]),
    ] {
        region.edit(&[change]).is_refused(parts);
    }
    for (text, part) in [
        ("{\n  \"context\": \"\",\n}".to_owned(), "bad JSON: trailing comma at line 3 column 1"),
        (String::new(), "bad JSON"),
        ("[".repeat(100_000), "recursion limit"),
        (" ".repeat(5 << 20), "limit of 4 MiB"),
    ] {
        region.save(text);
        region.is_refused(&[part]);
    }
}

#[test]
fn a_file_has_to_match_a_region() {
    let region = Region::of("product");
    let folder = &region.folder;
    for (name, part) in [
        ("product___%nowhere---%entry", "no block %nowhere"),
        ("product___%entry---%entry", "no whole loop"),
        ("absent___%a---%b", "no function absent"),
        ("product", "FUNCTION___%ENTRY---%EXIT"),
    ] {
        folder.write(&format!("edits/{name}.jscop"), region.exported.to_string());
        region.is_refused(&[name, "matches no region", part]);
        folder.run(&format!("rm 'edits/{name}.jscop'"));
    }
    folder.refuse(&region.import("--jscop-postfix=tiled"), &["no file in edits ends in .jscop.tiled"]);
    folder.refuse("polynest opt regions.ll --import-jscop absent", &["cannot read absent"]);
    folder.refuse("polynest jscop export regions.ll --dir regions.c", &["cannot create regions.c"]);
    let plugin =
        "opt-22 -load-pass-plugin=\"$POLYNEST_PLUGIN\" -passes=polynest -pass-remarks=polynest regions.ll -o new.bc";
    let renamed =
        format!("for file in edits/*; do mv \"$file\" \"$file.mine\"; done; {plugin} -polynest-import-jscop=edits");
    assert_has(&folder.run(&format!("{renamed} -polynest-jscop-postfix=mine")).err, "schedule imported");
}

#[test]
fn an_export_warns_where_it_replaces_the_file_of_a_namesake() {
    let folder = Folder::new();
    let export = |file| folder.run(&format!("polynest --export-jscop shared cc -O2 -g -c {file}")).err;
    folder.run("cp product.c other.c");
    assert_eq!([export("product.c"), export("./product.c")], ["", ""]);
    assert_has(&export("other.c"), "was for product.c, and is now for other.c");
}

#[test]
fn a_ring_has_one_file_though_its_inner_loop_has_new_code_too() {
    let folder = Folder::new();
    let taps = "for (int k = 0; k < m; k++) { int at = h - k; if (at < 0) at += m; s += w[k] * r[at]; }";
    let samples =
        format!("for (int i = 0; i < n; i++) {{ r[h] = y[i]; int s = 0; {taps} y[i] = s; if (++h == m) h = 0; }}");
    folder.write("ring.c", format!("void f(int n, int m, int h, int *y, int *w, int *r) {{ {samples} }}"));
    let compile = "cc -O3 -march=x86-64-v3 -Rpass=polynest -c ring.c";
    folder.run(&format!("polynest --export-jscop files --jscop-schedule chosen {compile}"));
    assert_has(&folder.run(&format!("polynest --import-jscop files {compile}")).err, "schedule imported");
}

#[test]
fn a_large_body_has_each_of_its_statements_unless_the_schedule_is_the_chosen_one() {
    let folder = Folder::new();
    let fields: String = (0..12).map(|at| format!("r[{at}][y][x] = u[y][x] * {at}.5;\n")).collect();
    let loops = "for (long x = 0; x < n; x++) for (long y = 0; y < n; y++)";
    folder.write(
        "large.c",
        format!("void f(long n, float (*r)[n][n], float (*restrict u)[n]) {{ {loops} {{ {fields} }} }}"),
    );
    for (schedule, statements) in [("original", 12), ("chosen", 1)] {
        let compile = "cc -O3 -Rpass=polynest -c large.c";
        folder.run(&format!("polynest --export-jscop {schedule} --jscop-schedule {schedule} {compile}"));
        let mut file: Value = serde_json::from_str(&folder.run(&format!("cat {schedule}/*")).out).unwrap();
        assert_eq!(file["statements"].as_array().unwrap().len(), statements);
        file["polynest_script"] = Value::Null;
        folder.write(folder.run(&format!("ls {schedule}/*")).out.trim(), file.to_string());
        assert_has(&folder.run(&format!("polynest --import-jscop {schedule} {compile}")).err, "schedule imported");
    }
}

#[test]
fn files_of_the_released_version_import() {
    let (folder, source) = (Folder::new(), "-O3 -march=x86-64-v3 released/readings.c");
    let plain = folder.run(&format!("clang-22 {source} && ./a.out")).out;
    let imported = folder.run(&format!("polynest --import-jscop released cc -Rpass=polynest {source} && ./a.out"));
    assert_eq!(imported.out, plain);
    assert_eq!(crate::lines_named(&imported.err, "readings.c"), [7, 19, 23]);
}
