//! Starting a run from an earlier fit of the same parameters.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::centre_angles::angles;
use super::settings::Run;
use crate::chain::Chain;
use crate::control::guard;
use crate::density::{LogDensity, Point, Target};
use crate::diagnostics::EXCHANGEABLE;
use crate::geometry::search::EarlierFit;
use crate::math::matrix::Matrix;
use crate::sampler::trial::{Jumps, Spread};
use crate::sampler::{Tuning, kernel_shares};
use crate::{Error, Result};

/// The draws that are read: so many, or so many for each coordinate, within a number of values.
const DRAWS: usize = 256;
const DRAWS_PER_COORDINATE: usize = 25;
const MOST_VALUES: usize = 1 << 22;
/// Fewer show too little of a posterior's spread.
const FEWEST_DRAWS: usize = 20;
/// Draws mix well if no coordinate has an autocorrelation above this.
const AUTOCORRELATION: f64 = 0.7;

/// What a run has read from an earlier fit. It borrows nothing, so that its chain can replace that fit.
pub(super) enum Earlier {
    Fit(Box<EarlierFit>),
    SetAside(WarmStart),
    /// With the cause.
    OtherParameters(String),
}

/// What a run has made of the earlier fit. All but the first lead to the warm-up of a run without one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum WarmStart {
    Used,
    FewDraws,
    Unsuitable,
    NoRegression,
    OtherBasins,
    Moved,
}

impl WarmStart {
    pub fn mark(self, tuning: &mut Tuning) {
        let full = |cause: &str| format!(", after a full warm-up as {cause}");
        tuning.method += &match self {
            Self::Used => ", from a warm start".into(),
            Self::FewDraws => full("the earlier fit has too few different draws"),
            Self::Unsuitable => full("the earlier fit has modes, far tails, integers or angles"),
            Self::NoRegression => full("only a regression is known to have gained no mode"),
            Self::OtherBasins => full("the target has several basins"),
            Self::Moved => full("the posterior is far from the earlier fit"),
        };
        tuning.values.push(("warm_start".into(), vec![f64::from(self == Self::Used)]));
    }
}

impl Run<'_> {
    /// Shortens warm-up with an earlier fit of the same parameters, whose data may differ. Only its draws are needed,
    /// so it may have been read from any file.
    ///
    /// The earlier fit is only advice, and none of its draws is kept. Unless the target is a regression, the search for
    /// modes is as thorough as ever. If the posterior has moved far or has several modes, the run warms up in full, and its
    /// [`tuning`](Chain::tuning) says so.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = |y: &[f64]| Model::build(|m| m.observe("y", y, normal(m.param("level", normal(0.0, 100.0)), 1.0)));
    /// let yesterday = sample(&model(&[4.1, 5.3, 4.8])?).seed(1).run()?;
    /// let today = sample(&model(&[4.1, 5.3, 4.8, 5.8])?).warm_start(&yesterday).seed(2).run()?;
    /// assert!((today.eap()["level"] - 5.0).abs() < 0.05);
    /// assert!(today.warmup_counts().evaluations < yesterday.warmup_counts().evaluations);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn warm_start(mut self, earlier: &Chain) -> Self {
        let read = guard(|| Earlier::read(earlier, &mut *self.target.copy()));
        let read = read.unwrap_or_else(|error| Earlier::OtherParameters(error.to_string()));
        self.warm_start = Some(Arc::new(read));
        self
    }

    pub(super) fn validate_warm_start(&self) -> Result<()> {
        let Some(earlier) = self.warm_start.as_deref() else { return Ok(()) };
        if !self.starts.are_random() {
            let remedy = "it chooses the starts, so give either it or `start` and `starts`";
            return Err(Error::invalid("warm_start", "set", remedy));
        }
        if self.warmup == Some(0) {
            let remedy = "a warm start needs some warm-up, so leave its length unset";
            return Err(Error::invalid("warmup", 0, remedy));
        }
        if let Earlier::OtherParameters(cause) = earlier {
            let remedy = format!("give a fit of the same parameters, or none: {cause}");
            return Err(Error::invalid("warm_start", "a fit of other parameters", remedy));
        }
        Ok(())
    }
}

impl Earlier {
    fn read(chain: &Chain, density: &mut dyn LogDensity) -> Result<Self> {
        let parameters = density.parameters();
        parameters.validate()?;
        let columns = chain.parameter_columns(parameters)?;
        let has_regions = chain.traces.iter().any(|trace| !trace.visit_counts.visits.is_empty());
        let has_labels = chain.traces.iter().any(|trace| trace.tuning.get(EXCHANGEABLE).is_some());
        let has_angles = !angles(parameters).is_empty();
        // One normal distribution would misrepresent these.
        if has_regions || has_labels || has_angles || parameters.first_integer().is_some() {
            return Ok(Self::SetAside(WarmStart::Unsuitable));
        }
        Ok(match earlier_fit(chain, &columns, density) {
            Some(fit) => Self::Fit(Box::new(fit)),
            None => Self::SetAside(WarmStart::FewDraws),
        })
    }
}

/// `columns` are those of the density's parameters.
fn earlier_fit(
    chain: &Chain,
    columns: &[usize],
    density: &mut dyn LogDensity,
) -> Option<EarlierFit> {
    let dimension = density.parameters().dimension().max(1);
    let kernel_shares = kernel_shares(&chain.traces.first()?.tuning);
    // The correlations of whitened effects come from the graph.
    let for_correlations =
        if kernel_shares.is_some() { 0 } else { DRAWS_PER_COORDINATE * dimension };
    let wanted = DRAWS.max(for_correlations).min(MOST_VALUES / dimension);
    let stride = chain.total_draws().div_ceil(wanted.max(2 * FEWEST_DRAWS)).max(1);

    let mut point = Point::unplaced(density);
    let target = &mut Target::new(density, &mut point);
    let mut draws = Matrix::zeros(0, dimension);
    let mut spread = Spread::default();
    let mut jumps = Jumps::default();
    for trace in &chain.traces {
        for draw in (1..trace.len()).step_by(stride) {
            let pair = [draw - 1, draw].map(|draw| target.position_of(&trace.draw(draw, columns)));
            if let [Some(before), Some(position)] = pair {
                spread.observe(&position);
                jumps.observe(&before, &position);
                draws.entries.extend(position);
            }
        }
    }
    if draws.height() < FEWEST_DRAWS {
        return None;
    }
    let has_mixed_well = jumps.relative_to(&spread).iter().all(|x| 1.0 - x < AUTOCORRELATION);
    EarlierFit::new(&draws, has_mixed_well, kernel_shares)
}
