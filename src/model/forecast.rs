//! A model set against a fit of another: which elements keep their draws, and which are new.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Model;
use super::data_statistics::require_fitted;
use super::distribution::Order;
use super::plan::Part;
use crate::density::matching::Fitted;
use crate::density::{Axis, Constraint, LogDensity, Schema, Variable};
use crate::error::nearest;
use crate::math::stream::generator;
use crate::{Error, Generator, Result};

pub(crate) struct Forecast {
    /// The column of each element of the parameters; `None` for a new one.
    pub columns: Vec<Option<usize>>,
    /// The parameters that have new elements, each with the known elements of each of its draws.
    drawn: Vec<(usize, Vec<usize>)>,
}

impl Forecast {
    /// `new` names the factors that may have new levels, and the parameters that are new or longer.
    pub fn new(model: &Model, fit: &Schema, new: &[&str]) -> Result<Self> {
        let (definition, fitted) = (&*model.definition, Fitted::new(fit));
        let variables = definition.parameters.variables();
        let names =
            || definition.factors.iter().map(|x| &x.name).chain(variables.iter().map(|x| &x.name));
        if let Some(name) = new.iter().find(|&&name| names().all(|known| known != name)) {
            return Err(Error::unknown(name, names()));
        }
        let mut forecast = Self { columns: Vec::new(), drawn: Vec::new() };
        for (index, variable) in variables.iter().enumerate() {
            let columns = model.columns_of(index, &fitted, new)?;
            if columns.contains(&None) {
                forecast.drawn.push((index, model.known_parts(index, &columns)?));
            }
            forecast.columns.extend(columns);
            debug_assert_eq!(forecast.columns.len(), variable.values.end);
        }
        forecast.require_independent(model)?;
        let has_data =
            definition.likelihood_terms().any(|term| definition.graph[term.node].len() > 0);
        let draws_priors = !forecast.drawn.is_empty();
        require_fitted(
            &definition.statistics,
            &definition.parameters,
            fit,
            has_data,
            draws_priors,
        )?;
        Ok(forecast)
    }

    /// A draw that is kept would tell of a new element that its prior depends on.
    fn require_independent(&self, model: &Model) -> Result<()> {
        let definition = &*model.definition;
        for &(index, _) in &self.drawn {
            let variable = &definition.parameters.variables()[index];
            let block =
                Vec::from_iter(variable.values.clone().filter(|&k| self.columns[k].is_none()));
            for (term, elements) in model.plans.blocks.touched_elements(definition, &block) {
                let (term, site) = (&definition.terms[term], definition.terms[term].site);
                let is_kept = match definition.priors.binary_search(&site) {
                    Ok(other) if other != index => {
                        let values = &definition.parameters.variables()[other].values;
                        let width = values.len() / definition.graph[term.node].len();
                        elements.iter().any(|k| self.columns[values.start + k * width].is_some())
                    }
                    own => own.is_err() && term.part == Part::Prior,
                };
                if is_kept {
                    let other = &definition.sites[site].name;
                    return Err(undrawable(
                        variable,
                        format!("`{other}` depends on it: make that new too, or leave it out"),
                    ));
                }
            }
        }
        Ok(())
    }

    /// Refuses anything new, where one draw of it could not stand for all that it may be.
    pub fn require_kept(&self, model: &Model) -> Result<()> {
        self.drawn.first().map_or(Ok(()), |&(index, _)| {
            let name = format!("the parameter `{}`", model.parameters().variables()[index].name);
            Err(Error::invalid(
                name,
                "not the one that was fitted",
                "give the model the same data with the same gaps",
            ))
        })
    }

    /// The indices of the new elements.
    pub fn new_elements(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&k| self.columns[k].is_none()).collect()
    }

    /// Draws the new elements, given the others.
    pub fn complete(&self, model: &mut Model, values: &mut [f64], rng: &mut Generator) {
        for (index, known) in &self.drawn {
            model.draw_parameter(*index, Some(&|draw| known[draw]), values, rng);
        }
    }

    /// A number that tells this prediction from others: a digest of what its sites are called, and of
    /// their arguments at one draw.
    pub fn digest(&self, model: &mut Model, values: &mut [f64]) -> u64 {
        self.complete(model, values, &mut generator(0, 0));
        let (definition, mut digest) = (&*model.definition, DefaultHasher::new());
        let drawn = self.drawn.iter().map(|x| definition.priors[x.0]);
        for index in
            drawn.chain((0..definition.sites.len()).filter(|&k| definition.sites[k].is_outcome()))
        {
            let site = &definition.sites[index];
            (&site.name, Vec::from_iter(site.axes.iter().map(|x| (x.len, &x.labels))))
                .hash(&mut digest);
            if let Some((distribution, plan)) = definition.distribution(index) {
                distribution.name().hash(&mut digest);
                plan.outputs(&mut model.workspace, values)
                    .flatten()
                    .for_each(|x| digest.write_u64(x.to_bits()));
            }
        }
        digest.finish()
    }
}

fn undrawable(variable: &Variable, cause: String) -> Error {
    Error::invalid(
        format!("the new part of `{}`", variable.name),
        "not one to draw from its prior",
        cause,
    )
}

impl Model {
    fn columns_of(
        &self,
        index: usize,
        fitted: &Fitted,
        new: &[&str],
    ) -> Result<Vec<Option<usize>>> {
        let (definition, variable) = (&*self.definition, &self.parameters().variables()[index]);
        let (all_new, site) =
            (Ok(vec![None; variable.values.len()]), &definition.sites[definition.priors[index]]);
        let is_named = new.contains(&variable.name())
            && definition.factors.iter().all(|x| x.name != variable.name);
        let gaps =
            variable.axes.first().filter(|axis| axis.data.is_some() && axis.labels.is_some());
        let Some(old) = fitted.like(variable) else {
            return if is_named || gaps.is_some() {
                all_new
            } else {
                Ok(fitted.columns(variable)?.into_iter().map(Some).collect())
            };
        };
        let is_series = site.distribution.as_ref().is_some_and(|x| x.family.is_series());
        let is_extended = is_named && is_series && variable.width() > old.width();
        let refuse = |fault: &str, remedy: &str| {
            Err(Error::invalid(format!("the parameter `{}`", variable.name), fault, remedy))
        };
        let [own_data, old_data] =
            [variable, old].map(|x| x.axes.first().and_then(|axis| axis.data));
        match (is_named, gaps) {
            (true, _) if is_extended => {}
            (true, _) if is_series => {
                return refuse(
                    "a series that is no longer than in the fit",
                    "to go on from it, keep the fitted steps and add to them. To keep it, do not name it as new",
                );
            }
            (true, _) => return all_new,
            (_, Some(_)) if old_data.is_none() => {
                return refuse(
                    "imputed, and a table does not say for which data",
                    "keep the fit with `save`, or name it as new",
                );
            }
            (_, Some(_)) if own_data != old_data => return all_new,
            _ => {}
        }
        if own_data.zip(old_data).is_some_and(|(own, old)| own != old) {
            return refuse(
                "tied to other levels or points than in the fit",
                "keep those of the fit. For others, shape it by the factor, give its prior `labelled`, or use `conditional_process`",
            );
        }
        let misfit = || {
            let longer = if is_series { "; to extend the series, name it as new" } else { "" };
            variable.misfit(
                old,
                &format!("declare it as in the fit, or shape it by a factor in both{longer}"),
            )
        };
        if variable.axes.len() != old.axes.len() {
            return Err(misfit());
        }
        let mut are_known = Vec::new();
        for (number, (axis, theirs)) in variable.axes.iter().zip(&old.axes).enumerate() {
            let (places, may_grow) =
                (axis.places_in(theirs), is_extended && number + 1 == old.axes.len());
            match definition.factors.iter().find(|x| Some(&x.name) == axis.name.as_ref()) {
                Some(factor) => {
                    // A series runs along its last axis, so its levels there cannot be picked and extended at once.
                    let is_run =
                        is_series && number + 1 == old.axes.len() && places.contains(&None);
                    let is_last = number + 1 == old.axes.len();
                    let is_tied = is_last && !variable.constraint.is_elementwise();
                    let is_ordered = factor.is_ordered
                        || is_run
                        || variable.constraint == Constraint::CorrelationCholesky
                        || is_tied && site.region().is_some_and(|x| x.order != Order::Any);
                    let admits_new = may_grow || new.contains(&&*factor.name);
                    let is_whole = factor.is_whole || is_ordered || is_tied;
                    check_levels(
                        axis,
                        theirs,
                        &places,
                        Demands { admits_new, is_whole, is_ordered },
                    )?
                }
                None if axis.labels.is_some() && places.contains(&None) => {
                    return refuse(
                        "labelled otherwise than in the fit",
                        "keep its labels, and for a spline the range and the number of weights",
                    );
                }
                None if may_grow || axis.len == theirs.len => {}
                None => return Err(misfit()),
            }
            // Any other label that the fit lacks is an error below.
            are_known.push(Vec::from_iter(
                (0..axis.len).map(|k| places[k].is_some() || axis.name.is_none() && k < theirs.len),
            ));
        }
        let column = |k: usize| {
            let is_known =
                variable.subscripts(k).into_iter().zip(&are_known).all(|(place, x)| x[place]);
            is_known.then(|| fitted.column(&variable.element_name(k))).transpose()
        };
        variable.values.clone().map(column).collect()
    }

    /// How many elements of each draw of a parameter are known, if the rest can be drawn.
    fn known_parts(&self, index: usize, columns: &[Option<usize>]) -> Result<Vec<usize>> {
        let (site, variable) = (
            &self.definition.sites[self.definition.priors[index]],
            &self.parameters().variables()[index],
        );
        let Some((prior, region)) = site.distribution.as_ref().zip(site.region()) else {
            return Ok(Vec::new());
        };
        let width = prior.set.shape().len();
        let known = Vec::from_iter(columns.chunks(width).map(|draw| draw.iter().flatten().count()));
        let is_partial = match region.order {
            Order::Any => {
                !prior.family.is_series() && known.iter().any(|&count| 0 < count && count < width)
            }
            _ => columns
                .chunks(variable.width())
                .any(|row| row.contains(&None) && row.iter().any(Option::is_some)),
        };
        let tied = || {
            format!(
                "under {} its elements are tied to each other, so there can be no more of them",
                prior.name()
            )
        };
        // A series that is only extended needs no start.
        let has_start =
            prior.family.is_series() && region.bounds == prior.bounds && !known.contains(&0);
        match is_partial.then(tied).or_else(|| site.defect().filter(|_| !has_start)) {
            Some(cause) => Err(undrawable(variable, cause)),
            None => Ok(known),
        }
    }
}

struct Demands {
    admits_new: bool,
    /// Whether the model combines the levels, and whether it takes them by position.
    is_whole: bool,
    is_ordered: bool,
}

/// Checks a factor's levels against those of the fit, among which they have these `places`.
fn check_levels(
    axis: &Axis,
    fitted: &Axis,
    places: &[Option<usize>],
    Demands { admits_new, is_whole, is_ordered }: Demands,
) -> Result<()> {
    let name = axis.name.as_deref().unwrap_or_default();
    let refuse = |label: String, fault: &str, remedy: String| {
        Err(Error::invalid(format!("the level `{label}` of `{name}`"), fault, remedy))
    };
    if let Some(other) = fitted.name.as_ref().filter(|&other| other != name) {
        return Err(Error::invalid(
            format!("the factor `{name}`"),
            format!("in the place of the fit's `{other}`"),
            "name and cross factors as in the fit",
        ));
    }
    let first_new = places.iter().position(Option::is_none);
    if let Some(label) = first_new.filter(|_| !admits_new).map(|k| axis.label(k)) {
        let known = nearest(&label, (0..fitted.len).map(|k| fitted.label(k)));
        return refuse(
            label,
            "not in the fit",
            format!("the nearest are {known}. If it is new, name `{name}` in `predict`"),
        );
    }
    if let Some(k) =
        is_whole.then(|| fitted.places_in(axis).iter().position(Option::is_none)).flatten()
    {
        let remedy =
            "the model combines the levels or takes them by position, so keep all that were fitted";
        return refuse(fitted.label(k), "in the fit but not in the model", remedy.into());
    }
    if let Some(k) = (0..fitted.len).find(|&k| is_ordered && places[k] != Some(k)) {
        let remedy =
            "the model takes the levels by position, so keep their order and put new ones last";
        return refuse(axis.label(k), "in the place of another that was fitted", remedy.into());
    }
    match first_new.filter(|_| is_whole && !is_ordered) {
        Some(k) => refuse(
            axis.label(k),
            "new, and would change what the others mean",
            "the model combines the levels, so there can be no more".into(),
        ),
        None => Ok(()),
    }
}
