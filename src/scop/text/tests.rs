//! Round trips through the text form: of every form, of random expressions, and of the models of real programs.

use std::cell::RefCell;
use std::ffi::CStr;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;

use crate::isl::Solver;
use crate::llvm::{Analyses, Function, Machine, Module, Pass};
use crate::math::{Affine, Constraint, LoopId, ParamId, Var};
use crate::options::Options;
use crate::plain::{Constant, Literal, Scalar};
use crate::scop::{self, Op, Scop};

const SHORT: &str = "
    param n: i64   # a comment
    param x: ptr
    loop i
    array a = memory x element 4 [4]

    statement [i] {1 <= i < n}
      %old = load a[i - 1] : float
      %two = constant float 2.0
      %new = fmul %old %two
      store a[i] %new";

/// What only later stages add, and what the programs below do not have.
const RARE: &str = r#"region b0 [b1, b2] b3 at 4 in "a \"b\" # c.c" d0
param p0: i64 = extremum min(max(p1, 3), floor((p1 + 1)/2)) named "größe"
param p1: i64 = floor_quotient -p0 by 2*p0 - 1 named "(a/b)"
param p2: ptr = errno named "errno"
param p3: i64 = length {0 <= e0} @0[e0] field 8 minus 0 named "length1"
loop i0 named "i" down first -p0 vectorize false width 4 scalable true interleave 2 predicate true at 0 in "" d1
array @0 = scratch p0 element 8 [24 row_pointer_at -8, 8] named "t"
array @1 = register x86_fp80 element 10 [] named "t"
array b.packed = rotation [p2, p2] element 2 [0, p1]
stage never {1 <= 0} against too_little_work
stage non_negative [(p0, i0), (-1, 1)] in {true} against outside_array
stage length [i0] {true} @0[i0] bytes 8 minus 0 exactly p3
stage missed p1 by p2 bytes 4
stage avoided p2 bytes 4 by @0
context {true}
assumes step
assumes capacity
statement [] {true} at 9 in "grid.h" elsewhere
  %0 = constant i1 true
  %1 = index p0 : i64
  %2 = load b.packed[1][-p1] plus %1 within (-4, 4) align 1 : half when %0 sequence 3 at 5
  %3 = llvm.log10 %2 fast 127
  %4 = llvm.ctpop %1
  %5 = call llvm.sin "llvm.sin.f16" v4 named "sin" variants ["v" 4 scalable masked, "w" 2] sets_errno part 1 %3
  store @1 %5
restored b.packed
temporary b.packed
"#;

#[test]
fn a_short_text_gets_the_defaults() {
    let printed = SHORT.parse::<Scop>().unwrap().to_string();
    let whole = r#"region b0 [] b0
param p0: i64 = outside v0 named "n"
param p1: ptr = outside v1 named "x"
loop i0 named "i"
array a = memory p1 element 4 [4]
context {true}
statement [i0] {i0 < p0 and 1 <= i0}
  %0 = load a[i0 - 1] : float
  %1 = constant float 2.0
  %2 = fmul %0 %1
  store a[i0] %2
"#;
    assert_eq!(printed, whole);
}

#[test]
fn rare_forms_print_as_they_were_read() {
    assert_eq!(RARE.parse::<Scop>().unwrap().to_string(), RARE);
}

#[test]
fn a_mistake_is_told_with_its_place() {
    for (right, wrong, message) in [
        ("i - 1", "j - 1", "line 8: cannot read `j - 1] : float` after `%old = load a[`"),
        (" : float", "", "line 8: cannot read `` after `%old = load a[i - 1]`"),
        ("%old %two", "%old %new", "line 10: cannot read `new` after `%new = fmul %old %`"),
        ("fmul", "fmull", "line 10: cannot read `fmull %old %two` after `%new =`"),
        ("loop i", "loop n", "line 4: n is declared twice"),
    ] {
        assert_eq!(SHORT.replace(right, wrong).parse::<Scop>().unwrap_err(), message);
    }
}

fn affines() -> impl Strategy<Value = Affine> {
    let vars = prop::sample::select(vec![Var::Param(ParamId(0)), Var::Iter(LoopId(0)), Var::Local(2)]);
    let leaf = prop_oneof![(-99..99i64).prop_map(Affine::from), vars.prop_map(Affine::from)];
    leaf.prop_recursive(4, 16, 2, |inner| {
        (inner.clone(), inner, -9..9i64, 1..7i64).prop_map(|(a, b, factor, by)| a.floor(by) * factor + b)
    })
}

fn constants() -> impl Strategy<Value = Constant> {
    let types = prop::sample::select(vec![Scalar::BOOL, Scalar::Int(7), Scalar::Int(200), Scalar::Extended]);
    let real = |bits| Constant { ty: Scalar::Double, literal: Literal::Real(bits) };
    prop_oneof![
        (types, any::<i128>()).prop_map(|(ty, bits)| ty.with_bits(bits)),
        prop_oneof![any::<u64>(), prop::num::f64::ANY.prop_map(f64::to_bits)].prop_map(real),
    ]
}

proptest! {
    #[test]
    fn expressions_and_constants_come_back(index in affines(), bound in affines(), constant in constants()) {
        let mut model: Scop = SHORT.parse().unwrap();
        model.statements[0].domain.add(Constraint::non_negative(bound));
        model.statements[0].body.nodes[0].op = Op::Index(index);
        model.statements[0].body.nodes[1].op = Op::Constant(constant);
        prop_assert_eq!(model.to_string().parse(), Ok(model));
    }
}

/// Gathers the model of each nest, or else those of the loops inside it.
#[derive(Default)]
struct Lifting(RefCell<Vec<Scop>>);

impl Pass for Lifting {
    const CLEAN_UP: &'static CStr = c"simplifycfg";

    fn prepare(&self, _: Function) -> bool {
        false
    }

    fn run(&self, analyses: &Analyses) -> bool {
        let mut pending = analyses.inner_loops(None);
        while let Some(nest) = pending.pop() {
            match scop::lift(analyses, &[nest], &Solver::new(Options::default().budget)) {
                Ok(model) => self.0.borrow_mut().push(model),
                Err(_) => pending.extend(analyses.inner_loops(Some(nest))),
            }
        }
        false
    }
}

#[test]
fn the_models_of_real_programs_come_back() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("test/programs");
    for name in ["borders", "calls", "counters", "elements", "loaded_sizes", "row_tables", "swapped_buffers"] {
        let mut compiler = Command::new(format!("clang-{}", crate::llvm::MAJOR));
        compiler.args(["-O2", "-g", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", "-", "-I"]);
        let bitcode = compiler.arg(&folder).arg(folder.join(format!("model/{name}.c"))).output().unwrap().stdout;
        let (mut module, pass) = (Module::parse(&bitcode, name).unwrap(), Lifting::default());
        module.run_passes(&Machine::new(&module.triple()).unwrap(), c"default<O2>", &pass);
        // The models outlive LLVM's context.
        drop(module);
        let models = pass.0.take();
        assert!(!models.is_empty(), "{name} has a model");
        for model in models {
            assert_eq!(model.to_string().parse().as_ref(), Ok(&model), "{model}");
        }
    }
}
