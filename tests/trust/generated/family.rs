//! The families of the likelihood, and what each needs.

/// `uniform` and `discrete_uniform` are missing, as nobody regresses on the edge of a support.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Normal,
    Student,
    Cauchy,
    Laplace,
    Logistic,
    HalfNormal,
    HalfStudent,
    HalfCauchy,
    LogNormal,
    Exponential,
    Gamma,
    InverseGamma,
    Weibull,
    Beta,
    VonMises,
    BernoulliLogit,
    BernoulliProbit,
    BinomialLogit,
    BinomialCloglog,
    PoissonLog,
    PoissonExposure,
    NegativeBinomial,
    BetaBinomial,
    Ordinal,
    Categorical,
    Multinomial,
    Dirichlet,
    BivariateNormal,
    BivariateCholesky,
}

use Family::*;

/// Seeds take these in turn, so any 48 in a row cover all. The common families recur.
#[rustfmt::skip]
pub const ROTA: [Family; 48] = [
    Normal, PoissonLog, BernoulliLogit, NegativeBinomial, Student, LogNormal,
    Ordinal, Gamma, BinomialLogit, Beta, Weibull, Categorical,
    Normal, PoissonExposure, BernoulliProbit, NegativeBinomial, Laplace, Exponential,
    BetaBinomial, VonMises, BivariateCholesky, HalfNormal, Student, Multinomial,
    Normal, PoissonLog, BernoulliLogit, NegativeBinomial, Logistic, LogNormal,
    Ordinal, Gamma, BinomialCloglog, Dirichlet, InverseGamma, HalfStudent,
    Normal, PoissonExposure, BernoulliLogit, NegativeBinomial, Student, LogNormal,
    Cauchy, Beta, Weibull, BivariateNormal, HalfCauchy, Normal,
];

/// What the outcomes are, which decides the modifiers that make sense.
#[derive(Clone, Copy, PartialEq)]
pub enum Support {
    Real,
    Positive,
    Share,
    Count,
    Successes,
    Category,
    Angle,
    Vector,
}

/// A family's positive parameter, with its typical value.
#[derive(Clone, Copy)]
pub enum Spread {
    Noise(f64),
    Shape(f64),
}

pub const TYPICAL_DEGREES: f64 = 5.0;
pub const CUTPOINTS: usize = 3;
/// The sd of the cutpoints' weak prior.
pub const CUTPOINT_SIZE: f64 = 1.5;

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Normal => "normal",
            Student => "student_t",
            Cauchy => "cauchy",
            Laplace => "laplace",
            Logistic => "logistic",
            HalfNormal => "half_normal",
            HalfStudent => "half_student_t",
            HalfCauchy => "half_cauchy",
            LogNormal => "log_normal",
            Exponential => "exponential",
            Gamma => "gamma",
            InverseGamma => "inverse_gamma",
            Weibull => "weibull",
            Beta => "beta",
            VonMises => "von_mises",
            BernoulliLogit => "bernoulli_logit",
            BernoulliProbit => "bernoulli",
            BinomialLogit => "binomial_logit",
            BinomialCloglog => "binomial",
            PoissonLog => "poisson_log",
            PoissonExposure => "poisson",
            NegativeBinomial => "negative_binomial",
            BetaBinomial => "beta_binomial",
            Ordinal => "ordered_logistic",
            Categorical => "categorical",
            Multinomial => "multinomial",
            Dirichlet => "dirichlet",
            BivariateNormal => "multivariate_normal",
            BivariateCholesky => "multivariate_normal_cholesky",
        }
    }

    pub fn support(self) -> Support {
        match self {
            Normal | Student | Cauchy | Laplace | Logistic => Support::Real,
            HalfNormal | HalfStudent | HalfCauchy | LogNormal | Exponential | Gamma
            | InverseGamma | Weibull => Support::Positive,
            Beta => Support::Share,
            PoissonLog | PoissonExposure | NegativeBinomial => Support::Count,
            BinomialLogit | BinomialCloglog | BetaBinomial => Support::Successes,
            BernoulliLogit | BernoulliProbit | Ordinal | Categorical => Support::Category,
            VonMises => Support::Angle,
            Multinomial | Dirichlet | BivariateNormal | BivariateCholesky => Support::Vector,
        }
    }

    pub fn spread(self) -> Option<Spread> {
        match self {
            Normal | Student | Laplace | BivariateNormal | BivariateCholesky => {
                Some(Spread::Noise(0.7))
            }
            Cauchy | Logistic | LogNormal => Some(Spread::Noise(0.5)),
            Weibull => Some(Spread::Shape(1.5)),
            Gamma | InverseGamma | NegativeBinomial | VonMises => Some(Spread::Shape(3.0)),
            Beta | BetaBinomial | Dirichlet => Some(Spread::Shape(12.0)),
            _ => None,
        }
    }

    pub fn has_degrees(self) -> bool {
        matches!(self, Student | HalfStudent)
    }

    pub fn is_bivariate(self) -> bool {
        matches!(self, BivariateNormal | BivariateCholesky)
    }

    /// Whether it has two linear predictors: for three categories, or for two outcomes.
    pub fn has_second_predictor(self) -> bool {
        self == Categorical || self.support() == Support::Vector
    }
}
