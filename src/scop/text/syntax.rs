//! The syntax of each part of a model, stated once for both the printer and the parser.

#[cfg(test)]
use winnow::{Parser, combinator::opt};

#[cfg(test)]
use super::parse::{self, Input, Parse};
use super::print::{Print, Printer};
use crate::plain::{BlockRef, Lanes};
use crate::scop::{
    Array, Assumption, Binary, Branch, Call, Cast, Comparison, DataOffset, Dim, Hazard, Hints, LengthCheck, LiveOut,
    Need, Op, Region, Routine, Source, SourceAccess, SourceLoop, Stage, Start, Storage, Variant, Visit,
};

/// Each rule is `[shape] => [parts]`, where the shape serves as a pattern and as a constructor.
///
/// A part is a keyword, a field, `("keyword" field)` for a field that is left out while it has its default, or
/// `{"keyword" field}` for a flag.
macro_rules! syntax {
    ($($ty:ty { $([$($shape:tt)*] => [$($part:tt)*],)* })*) => {$(
        impl Print for $ty {
            fn print(&self, out: &mut Printer) {
                match self {
                    $($($shape)* => { $(print_part!(out, $part);)* })*
                }
            }
        }

        #[cfg(test)]
        impl Parse for $ty {
            fn parse(input: &mut Input) -> winnow::Result<Self> {
                $(
                    let rule = |input: &mut Input| -> winnow::Result<Self> {
                        $(parse_part!(input, $part);)*
                        Ok($($shape)*)
                    };
                    if let Some(found) = opt(rule).parse_next(input)? {
                        return Ok(found);
                    }
                )*
                winnow::combinator::fail(input)
            }
        }
    )*};
}

macro_rules! print_part {
    ($out:ident, $keyword:literal) => {
        $out.word($keyword)
    };
    ($out:ident, $field:ident) => {
        $field.print($out)
    };
    ($out:ident, ($keyword:literal $field:ident)) => {
        $out.option($keyword, $field)
    };
    ($out:ident, {$keyword:literal $field:ident}) => {
        $field.then_some($keyword).print($out)
    };
}

#[cfg(test)]
macro_rules! parse_part {
    ($input:ident, $keyword:literal) => {
        parse::token($keyword).parse_next($input)?
    };
    ($input:ident, $field:ident) => {
        let $field = Parse::parse($input)?;
    };
    ($input:ident, ($keyword:literal $field:ident)) => {
        let $field = parse::option($keyword, $input)?;
    };
    ($input:ident, {$keyword:literal $field:ident}) => {
        let $field = parse::flag($keyword, $input)?;
    };
}

/// For enums whose cases are words alone.
macro_rules! keywords {
    ($($ty:ty { $($case:ident $keyword:literal),* })*) => {
        syntax! { $($ty { $([Self::$case] => [$keyword],)* })* }
    };
}

syntax! {
    Region<BlockRef> {
        [Self { entry, blocks, exit, location }] => [entry blocks exit ("at" location)],
    }
    Source {
        [Self::Constant(constant)] => ["constant" constant],
        [Self::Outside(value)] => ["outside" value],
        [Self::Computed { instruction, operands }] => ["computed" instruction operands],
        [Self::Loaded { instruction, address }] => ["loaded" instruction address],
        [Self::Extended { of, signed }] => ["extended" of {"signed" signed}],
        [Self::Room { of, above }] => ["room" of {"above" above}],
        [Self::Distance { to, from }] => ["distance" "from" from "to" to],
        [Self::Offset { base, bytes }] => ["offset" base "by" bytes],
        [Self::Extremum(bound)] => ["extremum" bound],
        [Self::Product(left, right)] => ["product" left "by" right],
        [Self::Quotient(dividend, divisor)] => ["quotient" dividend "by" divisor],
        [Self::Floor(dividend, divisor)] => ["floor_quotient" dividend "by" divisor],
        [Self::Greatest(entries)] => ["greatest" entries],
        [Self::Length { rows, entry, minus }] => ["length" rows entry ("minus" minus)],
        [Self::Errno] => ["errno"],
    }
    SourceLoop {
        [Self {
            name, counts_down, first, location, original, transfer, typical_trips,
            hints: Hints { vectorize, width, scalable, interleave, predicate }
        }] => [
            ("named" name) {"down" counts_down} ("first" first) ("vectorize" vectorize) ("width" width)
            ("scalable" scalable) ("interleave" interleave) ("predicate" predicate) ("original" original)
            ("transfer" transfer) ("typical_trips" typical_trips) ("at" location)
        ],
    }
    Array {
        [Self { name, storage, dims, element_bytes }] => ["=" storage "element" element_bytes dims ("named" name)],
    }
    Storage {
        [Self::Memory(base)] => ["memory" base],
        [Self::Rotation(buffers)] => ["rotation" buffers],
        [Self::Variable(ty)] => ["variable" ty],
        [Self::Register(ty)] => ["register" ty],
        [Self::Scratch(size)] => ["scratch" size],
    }
    Dim {
        [Self { stride, row_pointer_at }] => [stride ("row_pointer_at" row_pointer_at)],
    }
    Stage {
        [Self::Load(param)] => ["load" param],
        [Self::Assume(assumption)] => [assumption],
    }
    Assumption {
        [Self::Never { set, what }] => ["never" set "against" what],
        [Self::NonNegative { domain, products, what }] => ["non_negative" products "in" domain "against" what],
        [Self::Same(first, second)] => ["same" first second],
        [Self::Length(LengthCheck { entry, minus, need })] => ["length" entry ("minus" minus) need],
        [Self::Regular(table)] => ["regular" table],
        [Self::Inside { array, object, bytes }] => ["inside" array object "bytes" bytes],
        [Self::Near { array, bytes }] => ["near" array "bytes" bytes],
        [Self::Injective(array)] => ["injective" array],
        [Self::Apart { written, other }] => ["apart" written other],
        [Self::Untouched { written, loaded }] => ["untouched" loaded "by" written],
        [Self::Missed { pointer, bytes, loaded }] => ["missed" loaded "by" pointer "bytes" bytes],
        [Self::Avoided { array, pointer, bytes }] => ["avoided" pointer "bytes" bytes "by" array],
    }
    Need {
        [Self::AtLeast(products)] => ["at_least" products],
        [Self::Exactly(param)] => ["exactly" param],
    }
    Op {
        [Self::Constant(constant)] => ["constant" constant],
        [Self::Param(param)] => ["param" param],
        [Self::Index(index)] => ["index" index],
        [Self::Load(access)] => ["load" access],
        [Self::Store(access)] => ["store" access],
        [Self::Binary(binary)] => [binary],
        [Self::Negate] => ["fneg"],
        [Self::Cast(cast)] => [cast],
        [Self::Compare(comparison)] => ["icmp" comparison],
        [Self::CompareReal(predicate)] => ["fcmp" predicate],
        [Self::Select] => ["select"],
        [Self::Freeze] => ["freeze"],
        [Self::Offset] => ["offset"],
        [Self::Intrinsic(intrinsic)] => [intrinsic],
        [Self::Call { call, sets_errno, part }] => ["call" call {"sets_errno" sets_errno} ("part" part)],
    }
    DataOffset {
        [Self { node, range, picks_row }] => [node ("within" range) {"picks_row" picks_row}],
    }
    Call {
        [Self { original, symbol, name, routine, variants }] => [
            routine symbol original ("named" name) ("variants" variants)
        ],
    }
    Routine {
        [Self::SquareRoot] => ["square_root"],
        [Self::Math] => ["math"],
        [Self::ComplexProduct] => ["complex_product"],
        [Self::ComplexQuotient] => ["complex_quotient"],
        [Self::Intrinsic(intrinsic)] => [intrinsic],
        [Self::Unknown] => ["unknown"],
    }
    Variant {
        [Self { lanes: Lanes { count, scalable }, is_masked, symbol }] => [
            symbol count {"scalable" scalable} {"masked" is_masked}
        ],
    }
    LiveOut {
        [Self { original, variable }] => [original "in" variable],
    }
    SourceAccess {
        [Self { instruction, is_write, is_conditional, offset, data_range, visits }] => [
            instruction {"write" is_write} {"conditional" is_conditional} ("offset" offset) ("within" data_range) visits
        ],
    }
    Visit {
        [Self { loops, sequence, domain, access, bytes }] => [loops domain access "bytes" bytes ("sequence" sequence)],
    }
    Start {
        [Self { of, id, pieces, outer }] => [of id pieces ("outer" outer)],
    }
    Branch {
        [Self { block, loops, value, domain }] => [block loops value "in" domain],
    }
}

keywords! {
    Hazard {
        Wrap "wrap", EarlyExit "early_exit", OtherPath "other_path", TooLittleWork "too_little_work",
        OutsideArray "outside_array"
    }
    Binary {
        Add "add", Sub "sub", Mul "mul", SDiv "sdiv", UDiv "udiv", SRem "srem", URem "urem", And "and", Or "or",
        Xor "xor", Shl "shl", LShr "lshr", AShr "ashr", FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem"
    }
    Cast {
        Trunc "trunc", ZExt "zext", SExt "sext", FPTrunc "fptrunc", FPExt "fpext", FPToUI "fptoui", FPToSI "fptosi",
        UIToFP "uitofp", SIToFP "sitofp", PtrToInt "ptrtoint", IntToPtr "inttoptr", BitCast "bitcast"
    }
    Comparison {
        Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle"
    }
}
