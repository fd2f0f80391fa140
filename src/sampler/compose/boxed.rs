//! Samplers with their types erased, so that one list can hold several kinds.

use std::any::Any;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::sampler::{Findings, Gaussian, MixtureUse, Sampler, Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The compact encoding of plain data, exact for every `f64`.
pub(crate) fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::State { cause: error.to_string() })
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::State { cause: error.to_string() })
}

/// The state of a [`BoxedSampler`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct BoxedState(Held);

/// Only the sampler knows the type, so a state that was read back
/// stays encoded until that sampler next uses it.
enum Held {
    Live(Box<dyn LiveState>),
    Encoded(Vec<u8>),
}

trait LiveState: Any + Send {
    fn duplicate(&self) -> Box<dyn LiveState>;
    fn encoded(&self) -> Result<Vec<u8>>;
}

impl<T: Clone + Send + Serialize + 'static> LiveState for T {
    fn duplicate(&self) -> Box<dyn LiveState> {
        Box::new(self.clone())
    }

    fn encoded(&self) -> Result<Vec<u8>> {
        encode(self)
    }
}

impl Held {
    #[inline]
    fn get_mut<T: LiveState + DeserializeOwned>(&mut self) -> Result<&mut T> {
        if let Self::Encoded(bytes) = self {
            *self = Self::Live(Box::new(decode::<T>(bytes)?));
        }
        let state = match self {
            Self::Live(state) => (&mut **state as &mut dyn Any).downcast_mut(),
            Self::Encoded(_) => None,
        };
        state.ok_or_else(|| Error::State { cause: "it belongs to another sampler".into() })
    }

    /// Looks at the state. One of another type gives the default, and fails at its next step.
    #[inline]
    fn read<T: Any + DeserializeOwned, R: Default>(&self, look: impl FnOnce(&T) -> R) -> R {
        match self {
            Self::Live(state) => (&**state as &dyn Any).downcast_ref().map(look),
            Self::Encoded(bytes) => decode(bytes).ok().as_ref().map(look),
        }
        .unwrap_or_default()
    }
}

impl Clone for Held {
    fn clone(&self) -> Self {
        match self {
            Self::Live(state) => Self::Live((**state).duplicate()),
            Self::Encoded(bytes) => Self::Encoded(bytes.clone()),
        }
    }
}

impl Serialize for Held {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Live(state) => {
                serializer.serialize_bytes(&(**state).encoded().map_err(serde::ser::Error::custom)?)
            }
            Self::Encoded(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Held {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::Encoded)
    }
}

/// Any sampler, under one type.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::BoxedSampler;
///
/// let normal = density(1, |x| -0.5 * x[0] * x[0]);
/// for sampler in [BoxedSampler::new(Slice::new()), BoxedSampler::new(RandomWalk::new())] {
///     assert!(sampler.on(&normal).seed(1).run()?.eap()["x[0]"].abs() < 0.2);
/// }
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct BoxedSampler<'a>(Arc<dyn Erased + 'a>);

impl<'a> BoxedSampler<'a> {
    /// Boxes a sampler. Its transitions stay the same.
    pub fn new(sampler: impl Sampler + 'a) -> Self {
        Self(Arc::new(sampler))
    }

    /// A transition of warm-up, or a plain one. Returns whether warm-up is over.
    #[inline]
    pub(crate) fn advance(
        &self,
        state: &mut BoxedState,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.0.advance(&mut state.0, target, warmup, rng)
    }
}

impl Sampler for BoxedSampler<'_> {
    type State = BoxedState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<BoxedState> {
        self.0.start(target, rng).map(BoxedState)
    }

    #[inline]
    fn step(&self, state: &mut BoxedState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.advance(state, target, None, rng).map(drop)
    }

    fn warm_up(
        &self,
        state: &mut BoxedState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.advance(state, target, Some(warmup), rng)
    }

    super::forward!(self, state => self.0, state.0; adopt, forget, statistics, tuning, approximation, mixture_use);

    fn settings(&self) -> String {
        self.0.settings()
    }

    fn block(&self) -> Option<&[String]> {
        self.0.block()
    }
}

/// [`Sampler`] in a form that can be a trait object.
trait Erased: Send + Sync {
    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<Held>;
    fn advance(
        &self,
        _: &mut Held,
        _: &mut Target,
        _: Option<Warmup>,
        _: &mut Generator,
    ) -> Result<bool>;
    fn adopt(&self, state: &mut Held, findings: &Findings);
    fn forget(&self, state: &mut Held);
    fn statistics(&self, state: &Held) -> Vec<String>;
    fn record(&self, state: &Held, statistics: &mut [f64]);
    fn settings(&self) -> String;
    fn tuning(&self, state: &Held) -> Tuning;
    fn approximation<'s>(&self, state: &'s Held) -> Option<&'s Gaussian>;
    fn block(&self) -> Option<&[String]>;
    fn mixture_use(&self, state: &Held) -> MixtureUse;
}

impl<S: Sampler> Erased for S {
    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<Held> {
        Ok(Held::Live(Box::new(Sampler::start(self, target, rng)?)))
    }

    fn advance(
        &self,
        state: &mut Held,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        crate::sampler::advance(self, state.get_mut()?, target, warmup, rng)
    }

    fn adopt(&self, state: &mut Held, findings: &Findings) {
        if let Ok(state) = state.get_mut() {
            Sampler::adopt(self, state, findings);
        }
    }

    fn forget(&self, state: &mut Held) {
        // A state that cannot be read fails at its next step.
        if let Ok(state) = state.get_mut() {
            Sampler::forget(self, state);
        }
    }

    fn statistics(&self, state: &Held) -> Vec<String> {
        state.read(|state| Sampler::statistics(self, state))
    }

    fn record(&self, state: &Held, statistics: &mut [f64]) {
        state.read(|state| Sampler::record(self, state, statistics));
    }

    fn settings(&self) -> String {
        Sampler::settings(self)
    }

    fn tuning(&self, state: &Held) -> Tuning {
        state.read(|state| Sampler::tuning(self, state))
    }

    fn approximation<'s>(&self, state: &'s Held) -> Option<&'s Gaussian> {
        let Held::Live(state) = state else { return None };
        Sampler::approximation(self, (&**state as &dyn Any).downcast_ref()?)
    }

    fn block(&self) -> Option<&[String]> {
        Sampler::block(self)
    }

    fn mixture_use(&self, state: &Held) -> MixtureUse {
        state.read(|state| Sampler::mixture_use(self, state))
    }
}
