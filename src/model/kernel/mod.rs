//! Elementwise functions: one formula gives the value and the derivatives, for a scalar and in
//! the loops over a vector.

mod functions;
mod loops;

use std::hash::{Hash, Hasher};

pub(super) use functions::*;
pub(super) use loops::{Call, Formula, Loops};

/// The most arguments that a kernel has. Those it does not use are ignored.
pub(super) const ARITY: usize = 5;

/// A kernel that costs no more than this is quicker to work again than its slopes are to store.
const MOST_REPEATED_COST: usize = 2;
/// A kernel that costs more than this is stored even as a term. That adds little to its time, and
/// spares the build a second loop of it.
const MOST_SUMMED_COST: usize = 12;

pub(super) type Arguments = [f64; ARITY];

/// An elementwise function. Each is a `static`, and is known by its address.
pub(super) struct Kernel {
    pub code: Code,
    pub value: fn(Arguments) -> f64,
    /// Returns the value, and writes a slope for each argument that it uses.
    pub value_and_slopes: fn(Arguments, &mut [f64]) -> f64,
    /// `None` where a vector is worked one element at a time.
    pub loops: Option<Loops>,
    /// The rough operations for one element.
    pub cost: usize,
}

/// The kernels that simplification or the scalar tape know something about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    Square,
    SquaredDifference,
    Sqrt,
    Abs,
    Exp,
    Ln,
    LnOneMinus,
    Logistic,
    LogAddExp,
    Weighted,
    Less,
    Equal,
    Select,
    Max,
    Min,
    Gaussian,
    /// Any other function of (x − location) · inverse scale, with those as its first three arguments.
    LocationScale,
    /// Its first argument, which times the second is the predictor of a stand-in.
    Predictor,
    /// Linear in its first two arguments, which are counts.
    Trials,
    Other,
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

#[inline(always)]
pub(super) fn resized<const FROM: usize, const TO: usize>(values: [f64; FROM]) -> [f64; TO] {
    std::array::from_fn(|k| if k < FROM { values[k] } else { 0.0 })
}

impl Kernel {
    /// Whether its result on a vector is stored with its slopes.
    #[inline]
    pub fn keeps_slopes(&self) -> bool {
        self.cost > MOST_REPEATED_COST
    }

    /// Whether a term of it on a vector is summed as it is computed.
    pub fn is_summed_directly(&self) -> bool {
        self.cost <= MOST_SUMMED_COST
    }

    pub const fn vectorised<F: Formula<N>, const N: usize>(code: Code) -> Self {
        Self {
            code,
            cost: F::COST,
            value: |x| F::evaluate(resized(x)).0,
            value_and_slopes: |x, out| {
                let (value, slopes) = F::evaluate(resized(x));
                out[..N].copy_from_slice(&slopes);
                value
            },
            loops: Some(Loops::of::<F, N>()),
        }
    }
}

/// Defines a SIMD kernel by a formula on [`Real`](crate::math::elementary::Real) numbers that
/// gives `(value, [slope by each argument])`.
/// Its cost is that of plain arithmetic unless another is given.
macro_rules! vectorised {
    ($(#[$doc:meta])* $name:ident: $code:ident, |$($x:ident),+| $formula:expr) => {
        vectorised!($(#[$doc])* $name: $code, cost 1, |$($x),+| $formula);
    };
    ($(#[$doc:meta])* $name:ident: $code:ident, cost $cost:literal, |$($x:ident),+| $formula:expr) => {
        $(#[$doc])*
        pub(in crate::model) static $name: $crate::model::kernel::Kernel = {
            use $crate::model::kernel::{Code, Formula, Kernel};
            const N: usize = [$(stringify!($x)),+].len();
            struct Function;
            impl Formula<N> for Function {
                const COST: usize = $cost;

                #[inline(always)]
                fn evaluate<R: $crate::math::elementary::Real>([$($x),+]: [R; N]) -> (R, [R; N]) {
                    $formula
                }
            }
            Kernel::vectorised::<Function, N>(Code::$code)
        };
    };
}
pub(super) use vectorised;

/// Defines a kernel by a formula on `f64`: its value, then its slopes given that value.
macro_rules! scalar {
    ($(#[$doc:meta])* $name:ident, |$($x:ident),+| $value:expr, |$known:pat_param| $slopes:expr) => {
        $(#[$doc])*
        pub(in crate::model) static $name: $crate::model::kernel::Kernel =
            $crate::model::kernel::Kernel {
                code: $crate::model::kernel::Code::Other,
                value: |[$($x),+, ..]| $value,
                value_and_slopes: |[$($x),+, ..], out| {
                    let value = $value;
                    let $known = value;
                    let slopes = $slopes;
                    out[..slopes.len()].copy_from_slice(&slopes);
                    value
                },
                loops: None,
                cost: 60,
            };
    };
}
pub(super) use scalar;
