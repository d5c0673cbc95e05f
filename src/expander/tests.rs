//! Expands values of small functions into new ones, and evaluates those by folding their constants.

use std::cell::RefCell;
use std::ffi::CStr;

use super::rebuild::{Maps, Rebuilder};
use crate::llvm::{Analyses, Builder, Function, Machine, Module, Pass, Value};

/// The region is the inner loop. `quadratic` and `cubic` sum `linear` and `quadratic`; `mixed` starts at `row`.
const SOURCE: &str = r#"
define void @source(i64 %a, i64 %b, i32 %c, ptr %p) {
entry:
  br label %outer
outer:
  %row = phi i64 [ %a, %entry ], [ %next.row, %latch ]
  br label %inner
inner:
  %linear = phi i64 [ %a, %outer ], [ %next.linear, %inner ]
  %quadratic = phi i64 [ 0, %outer ], [ %next.quadratic, %inner ]
  %cubic = phi i64 [ 7, %outer ], [ %next.cubic, %inner ]
  %mixed = phi i64 [ %row, %outer ], [ %next.mixed, %inner ]
  %next.linear = add nsw i64 %linear, %b
  %next.quadratic = add nsw i64 %quadratic, %linear
  %next.cubic = add nsw i64 %cubic, %quadratic
  %next.mixed = add nsw i64 %mixed, 1
  %udiv = udiv i64 %a, %b
  %sdiv = sdiv i64 %a, %b
  %srem = srem i64 %a, %b
  %sext = sext i32 %c to i64
  %zext = zext i32 %c to i64
  %trunc = trunc i64 %a to i8
  %address = getelementptr inbounds i32, ptr %p, i64 %b
  %bits = ptrtoint ptr %address to i64
  %smax = call i64 @llvm.smax.i64(i64 %a, i64 %b)
  %smin = call i64 @llvm.smin.i64(i64 %a, i64 %b)
  %umax = call i64 @llvm.umax.i64(i64 %a, i64 %b)
  %umin = call i64 @llvm.umin.i64(i64 %a, i64 %b)
  %is.zero = icmp eq i64 %a, 0
  %sequential = select i1 %is.zero, i64 0, i64 %umin
  %vscale = call i64 @llvm.vscale.i64()
  %scrambled = xor i64 %linear, %sdiv
  %copied = mul i64 %scrambled, %umax
  %loaded = load i64, ptr %p
  %from.memory = add i64 %loaded, %a
  %again = load volatile i1, ptr %p
  br i1 %again, label %inner, label %latch
latch:
  %next.row = add i64 %row, 100
  %more = load volatile i1, ptr %p
  br i1 %more, label %outer, label %exit
exit:
  ret void
}
"#;

#[derive(Clone, Copy, Default)]
struct Point {
    a: i64,
    b: i64,
    outer: Option<i64>,
    inner: Option<i64>,
}

struct Expansion {
    value: Option<i64>,
    /// The instructions before any folding.
    text: String,
    /// Whether the function verifies and uses only its own values.
    stands_alone: bool,
}

struct Probe<'a> {
    name: &'a str,
    point: Point,
    result: RefCell<Option<Expansion>>,
}

impl Pass for Probe<'_> {
    const CLEAN_UP: &'static CStr = c"verify";

    fn prepare(&self, _: Function) -> bool {
        false
    }

    fn run(&self, analyses: &Analyses) -> bool {
        let (source, context, point) = (analyses.function(), analyses.function().context(), self.point);
        let wanted = source.instructions().into_iter().find(|value| value.name() == self.name).unwrap();
        let word = context.int(64);
        let inputs = [word.int(point.a), word.int(point.b), context.int(32).int(-2), context.pointer().zero()];
        let iterations = [point.outer, point.inner];
        let inputs: Vec<_> = inputs.into_iter().chain(iterations.map(|number| word.int(number.unwrap_or(0)))).collect();

        let types: Vec<_> = inputs.iter().map(|input| input.ty()).collect();
        let function = source.add_sibling("expanded", wanted.ty().function(&types));
        let (builder, arguments) = (Builder::at_end(function.add_block(c"start")), function.arguments());
        let inner = analyses.loop_of(wanted.block().unwrap()).unwrap();
        let loops = [inner.parent().unwrap(), inner].into_iter().zip(arguments[4..].iter().copied());
        let maps = Maps {
            values: source.arguments().into_iter().zip(arguments.iter().copied()).collect(),
            loops: loops.zip(iterations).filter_map(|(mapping, number)| number.and(Some(mapping))).collect(),
        };
        let expanded = Rebuilder::new(analyses, &inner.blocks(), &maps, &builder).expand(wanted);
        self.result.replace(expanded.map(|expanded| {
            builder.ret(Some(expanded));
            let is_own = |value: Value| value.owner().is_none_or(|owner| owner == function);
            let stands_alone =
                function.verify().is_ok() && function.instructions().into_iter().flat_map(Value::operands).all(is_own);
            let text = function.as_value().to_string();
            arguments.iter().zip(inputs).for_each(|(argument, input)| argument.replace_uses(input));
            function.run_passes(c"instsimplify");
            Expansion { value: function.blocks()[0].terminator().operand(0).as_int(), text, stands_alone }
        }));
        Function::delete_all(&[function]);
        false
    }
}

fn expand(name: &str, point: Point) -> Option<Expansion> {
    let (mut module, machine) = (Module::parse(SOURCE.as_bytes(), "source").unwrap(), Machine::new("").unwrap());
    module.set_target(&machine);
    let probe = Probe { name, point, result: RefCell::default() };
    module.run_passes(&machine, c"function(polynest)", &probe);
    probe.result.into_inner().inspect(|expansion| assert!(expansion.stands_alone, "{}", expansion.text))
}

fn evaluate(name: &str, point: Point) -> i64 {
    let expansion = expand(name, point).unwrap_or_else(|| panic!("{name} does not expand"));
    expansion.value.unwrap_or_else(|| panic!("{name} is not a number in {}", expansion.text))
}

#[test]
fn recurrences_up_to_degree_three_agree_with_running_the_loop() {
    for (a, b) in [(3, -5), (i64::MAX - 9, 1 << 61)] {
        let (mut linear, mut quadratic, mut cubic) = (a, 0_i64, 7_i64);
        for iteration in 0..=100_000 {
            if matches!(iteration, 0..5 | 100_000) {
                let point = Point { a, b, inner: Some(iteration), outer: None };
                assert_eq!(
                    ["linear", "quadratic", "cubic"].map(|name| evaluate(name, point)),
                    [linear, quadratic, cubic]
                );
            }
            (linear, quadratic, cubic) =
                (linear.wrapping_add(b), quadratic.wrapping_add(linear), cubic.wrapping_add(quadratic));
        }
    }
}

#[test]
fn a_recurrence_over_a_loop_around_the_region_needs_that_loops_iteration() {
    let point = Point { a: 5, b: 0, inner: Some(2), outer: None };
    assert!(expand("mixed", point).is_none());
    assert_eq!(evaluate("mixed", Point { outer: Some(3), ..point }), 307);
}

#[test]
fn moved_divisions_keep_their_values_and_cannot_trap() {
    let divide = |a, b| ["udiv", "sdiv", "srem"].map(|name| evaluate(name, Point { a, b, ..Point::default() }));
    assert_eq!(divide(17, 5), [3, 3, 2]);
    assert_eq!(divide(17, -5), [0, -3, 2]);
    assert_eq!(divide(-17, -1), [0, 17, 0]);
    // A division that traps would fold to poison, which is not a number.
    assert_eq!(divide(17, 0), [17, 17, 0]);
    assert_eq!(divide(i64::MIN, -1), [0, i64::MIN, 0]);
}

#[test]
fn casts_and_extrema_keep_their_signedness() {
    let point = Point { a: -300, b: 6, ..Point::default() };
    assert_eq!(["sext", "zext", "trunc", "bits"].map(|name| evaluate(name, point)), [-2, (1 << 32) - 2, -44, 24]);
    let extrema = ["smax", "smin", "umax", "umin", "sequential"];
    assert_eq!(extrema.map(|name| evaluate(name, point)), [6, -300, -300, 6, 6]);
    assert!(expand("vscale", point).unwrap().text.contains("@llvm.vscale"));
}

#[test]
fn what_scalar_evolution_does_not_understand_is_copied_unless_it_reads_memory() {
    let point = Point { a: 40, b: 3, inner: Some(4), outer: None };
    assert_eq!(evaluate("copied", point), (52 ^ 13) * 40);
    assert!(expand("from.memory", point).is_none());
}

#[test]
fn promises_against_wrapping_stay_behind() {
    for name in ["next.linear", "address"] {
        let text = expand(name, Point { inner: Some(0), ..Point::default() }).unwrap().text;
        assert!(!text.contains("nsw") && !text.contains("inbounds"), "{text}");
    }
}
