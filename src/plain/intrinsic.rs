//! LLVM's intrinsics, with a name for each one that a decision depends on.

macro_rules! intrinsics {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Intrinsic {
            $($variant,)*
            /// One that is not listed, by LLVM's number for it. That is the same in every context.
            Other(u32),
        }

        impl Intrinsic {
            pub const LISTED: &[(Self, &str)] = &[$((Self::$variant, concat!("llvm.", $name)),)*];
        }
    };
}

intrinsics! {
    Abs "abs", SMin "smin", SMax "smax", UMin "umin", UMax "umax", USubSat "usub.sat", PtrMask "ptrmask",

    FMulAdd "fmuladd", Fma "fma", Sqrt "sqrt", FAbs "fabs", CopySign "copysign", PowI "powi",
    Canonicalize "canonicalize", ArithmeticFence "arithmetic.fence",
    MinNum "minnum", MaxNum "maxnum", Minimum "minimum", Maximum "maximum",
    MinimumNum "minimumnum", MaximumNum "maximumnum",
    Floor "floor", Ceil "ceil", Trunc "trunc", Rint "rint", NearbyInt "nearbyint", Round "round", RoundEven "roundeven",
    LRint "lrint", LLRint "llrint", LRound "lround", LLRound "llround", FPToSISat "fptosi.sat", FPToUISat "fptoui.sat",
    Exp "exp", Exp2 "exp2", Log "log", Log2 "log2", Log10 "log10", Pow "pow",
    Sin "sin", Cos "cos", Tan "tan", Tanh "tanh",

    ReduceAdd "vector.reduce.add", ReduceMul "vector.reduce.mul", PartialReduceAdd "vector.partial.reduce.add",
    ReduceAnd "vector.reduce.and", ReduceOr "vector.reduce.or", ReduceXor "vector.reduce.xor",
    ReduceSMin "vector.reduce.smin", ReduceSMax "vector.reduce.smax",
    ReduceUMin "vector.reduce.umin", ReduceUMax "vector.reduce.umax",
    ReduceFAdd "vector.reduce.fadd", ReduceFMul "vector.reduce.fmul",
    ReduceFMin "vector.reduce.fmin", ReduceFMax "vector.reduce.fmax",
    ReduceFMinimum "vector.reduce.fminimum", ReduceFMaximum "vector.reduce.fmaximum",

    MemSet "memset", MemCpy "memcpy", MemMove "memmove", Prefetch "prefetch", ThreadLocalAddress "threadlocal.address",
    Assume "assume", NoAliasScope "experimental.noalias.scope.decl", DoNothing "donothing", PseudoProbe "pseudoprobe",
    VarAnnotation "var.annotation", LifetimeStart "lifetime.start", LifetimeEnd "lifetime.end",
    StackSave "stacksave", StackRestore "stackrestore",
    FrameAddress "frameaddress", ReturnAddress "returnaddress", AddressOfReturnAddress "addressofreturnaddress",
    LocalAddress "localaddress", StackOnEntry "sponentry", CallFrameAddress "eh.dwarf.cfa",
}
