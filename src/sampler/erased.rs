//! Samplers with their types erased, so that one list can hold several kinds.

use std::any::Any;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Sampler, Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The compact encoding of plain data, exact for every `f64`.
pub(crate) fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::State { cause: error.to_string() })
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::State { cause: error.to_string() })
}

/// The state of any sampler. Only its sampler knows its type, so a state that was read back
/// stays encoded until that sampler next uses it.
pub(crate) enum AnyState {
    Live(Box<dyn LiveState>),
    Encoded(Vec<u8>),
}

pub(crate) trait LiveState: Any + Send {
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

impl AnyState {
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

impl Clone for AnyState {
    fn clone(&self) -> Self {
        match self {
            Self::Live(state) => Self::Live((**state).duplicate()),
            Self::Encoded(bytes) => Self::Encoded(bytes.clone()),
        }
    }
}

impl Serialize for AnyState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Live(state) => {
                serializer.serialize_bytes(&(**state).encoded().map_err(serde::ser::Error::custom)?)
            }
            Self::Encoded(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}

impl<'de> Deserialize<'de> for AnyState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::Encoded)
    }
}

/// [`Sampler`], method for method, over [`AnyState`].
pub(crate) trait AnySampler: Send + Sync {
    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<AnyState>;
    fn step(&self, state: &mut AnyState, target: &mut Target, rng: &mut Generator) -> Result<()>;
    fn warm_up(
        &self,
        state: &mut AnyState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool>;
    fn forget(&self, state: &mut AnyState);
    fn statistics(&self, state: &AnyState) -> Vec<String>;
    fn record(&self, state: &AnyState, statistics: &mut [f64]);
    fn settings(&self) -> String;
    fn tuning(&self, state: &AnyState) -> Tuning;
}

/// Makes an [`AnySampler`] of a [`Sampler`].
pub(crate) struct Erased<S>(pub S);

impl<S: Sampler> AnySampler for Erased<S> {
    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<AnyState> {
        Ok(AnyState::Live(Box::new(self.0.start(target, rng)?)))
    }

    fn step(&self, state: &mut AnyState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.0.step(state.get_mut()?, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut AnyState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.0.warm_up(state.get_mut()?, target, warmup, rng)
    }

    fn forget(&self, state: &mut AnyState) {
        // A state that cannot be read fails at its next step.
        if let Ok(state) = state.get_mut() {
            self.0.forget(state);
        }
    }

    fn statistics(&self, state: &AnyState) -> Vec<String> {
        state.read(|state| self.0.statistics(state))
    }

    fn record(&self, state: &AnyState, statistics: &mut [f64]) {
        state.read(|state| self.0.record(state, statistics));
    }

    fn settings(&self) -> String {
        self.0.settings()
    }

    fn tuning(&self, state: &AnyState) -> Tuning {
        state.read(|state| self.0.tuning(state))
    }
}
