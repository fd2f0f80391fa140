//! Advice on the observations that cross-validation could not score.

#[cfg(feature = "model")]
use crate::model::Model;

/// With fewer draws, even weights of finite variance are found unreliable.
const FEWEST_DRAWS: usize = 100;

/// What could be done about the unreliable observations, as far as the model's graph tells.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Remedies {
    can_refit: bool,
    /// A parameter with an element for each of them, or nearly.
    own_parameter: Option<String>,
    has_light_tails: bool,
    has_few_draws: bool,
}

impl Remedies {
    pub fn without_model(draws: usize) -> Self {
        Self {
            can_refit: true,
            own_parameter: None,
            has_light_tails: true,
            has_few_draws: draws < FEWEST_DRAWS,
        }
    }

    #[cfg(feature = "model")]
    pub fn new(model: &Model, unreliable: &[usize], draws: usize) -> Self {
        Self {
            can_refit: model.can_be_refitted(),
            own_parameter: model.own_parameter(unreliable).map(str::to_owned),
            has_light_tails: model.has_light_tails(unreliable),
            ..Self::without_model(draws)
        }
    }

    pub fn advice(&self, is_refitted: bool) -> String {
        if self.has_few_draws && !is_refitted {
            return "cannot be scored from so few draws: take more".to_owned();
        }
        let mut symptom =
            if is_refitted { "few draws of a refit predict" } else { "sway the posterior" }
                .to_owned();
        let mut remedies = Vec::new();
        if self.can_refit && !is_refitted {
            remedies.push("refit without each, as `loo_with_refits` does".to_owned());
        }
        if let Some(name) = &self.own_parameter {
            symptom += &format!(", as `{name}` has a parameter for each row, or nearly");
            remedies.push(format!("integrate `{name}` out in the model"));
        } else if self.has_light_tails {
            remedies.push("give the likelihood heavier tails".to_owned());
        } else {
            remedies
                .push("check their data, and narrow the priors that they pull against".to_owned());
        }
        format!("{symptom}: {}", remedies.join(", or "))
    }
}
