//! Predictors with gaps, which become a parameter.

use super::Builder;
use super::distribution::{
    BoundDistribution, Conditional, Distribution, Order, Set, filled, flat, stacked,
};
use super::expr::{Expr, Fault};
use super::site::{Site, SiteKind};
use crate::density::{Axis, Role, Variable};
use crate::math::stream::digest;

/// The axis of a parameter that stands for these elements of a variable, whose data are `values`.
fn gap_axis(variable: &Variable, gaps: &[usize], values: &[f64]) -> Axis {
    let label = |&gap: &usize| {
        let places = variable.axes.iter().zip(variable.subscripts(gap));
        Vec::from_iter(places.map(|(axis, place)| axis.label(place))).join(":")
    };
    let mut axis = Axis::numbered(&[gaps.len()]).remove(0);
    axis.labels = Some(gaps.iter().map(label).collect());
    axis.data = Some(digest(values.iter().flat_map(|x| x.to_le_bytes())));
    axis
}

impl Builder {
    /// The statement of [`impute`](Self::impute). The data are NaN where they are missing if they `have_gaps`.
    pub(super) fn imputed<'m>(
        &'m self,
        name: &str,
        (data, have_gaps): (Expr<'m>, bool),
        distribution: Distribution<'m>,
    ) -> Result<Expr<'m>, Fault> {
        let tracer = &self.tracer;
        let mut whole = BoundDistribution::of(data, distribution.clone())?;
        whole.label(tracer, data.labels, false)?;
        let values = data.constant().ok_or("only data can be imputed: pass numbers and `None`")?;
        let variable = Variable::new(name, tracer.axes(whole.shape, whole.labels), Role::Derived);
        let gaps = Vec::from_iter((0..values.len()).filter(|&k| values[k].is_nan()));
        let inner_gaps = whole.inner_gaps(&values);
        if !inner_gaps.is_empty()
            && matches!(whole.set, Set::Vector(_))
            && !whole.is_normal_at(tracer, &inner_gaps)
        {
            let axis = gap_axis(&variable, &gaps, &values);
            return self.impute_jointly(variable, axis, data, &gaps, whole);
        }

        let site = Site::observed(name, (data, have_gaps), distribution)?;
        let draws = site.draws();
        let within_draws = site.recorded.as_ref().and_then(|recorded| recorded.gaps.clone());
        self.add_site(Site { kind: SiteKind::Predictor, ..site })?;
        if gaps.is_empty() {
            return Ok(data);
        }
        let width = whole.set.shape().len();
        let is_missing = |draw: &usize| values[draw * width..][..width].iter().all(|x| x.is_nan());
        let missing = Vec::from_iter((0..whole.batch.len()).filter(is_missing));
        let Some(within_draws) = within_draws else {
            let prior = whole.of_draws(tracer, &missing);
            let mut axes = tracer.axes(prior.shape, [None, whole.labels[1].filter(|_| width > 1)]);
            axes[0] = gap_axis(&draws, &missing, &values);
            let parameter = self.declare(name, axes, prior, None, Order::Any)?;
            return Ok(filled(data, (&gaps, parameter), [].iter()).with_labels(whole.labels));
        };

        let mut conditionals = within_draws.conditionals.clone();
        if !missing.is_empty() {
            conditionals.extend(whole.marginal(data, &missing)?.1);
        }
        let patterns = || conditionals.iter().map(|conditional| &conditional.pattern);
        let mut free = Vec::from_iter(patterns().flat_map(|pattern| pattern.places()));
        free.sort_unstable();
        let mut parameter = self.concat(&[]);
        if !free.is_empty() {
            let part = |Conditional { pattern, distribution }: &Conditional| {
                let places = pattern.places().map(|place| free.partition_point(|&x| x < place));
                Some((distribution.clone()?, places.collect()))
            };
            let prior = self.bind(None, stacked(tracer, conditionals.iter().filter_map(part)))?;
            let axes = vec![gap_axis(&variable, &free, &values)];
            parameter = self.declare(name, axes, prior, None, Order::Any)?;
        }
        Ok(filled(data, (&free, parameter), patterns()).with_labels(whole.labels))
    }

    /// Where the distribution of the gaps given the rest is not known, they get a flat prior, and the
    /// density of the whole draws is a term of the likelihood.
    fn impute_jointly<'m>(
        &'m self,
        variable: Variable,
        axis: Axis,
        data: Expr<'m>,
        gaps: &[usize],
        whole: BoundDistribution,
    ) -> Result<Expr<'m>, Fault> {
        let Variable { name, axes, .. } = variable;
        whole.check_known(&|k| format!("`{}`", data.shape().element_name(&name, k)), data)?;
        let bounds = whole.bounds.map(|id| match self.tracer.expr(id) {
            bound if bound.len() == 1 => bound.into(),
            bound => bound.stretch(whole.shape).pick(gaps.len().into(), |k| gaps[k]).into(),
        });
        let prior = self.bind(Some(gaps.len().into()), flat())?;
        let parameter = self.declare(&name, vec![axis], prior, Some(bounds), Order::Any)?;
        let all = filled(data, (gaps, parameter), [].iter()).with_labels(whole.labels);
        let (kind, distribution) = (SiteKind::Predictor, Some(whole));
        self.add_site(Site { name, axes, kind, value: all.id, distribution, recorded: None })?;
        Ok(all)
    }
}
