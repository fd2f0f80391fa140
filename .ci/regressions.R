# Compares the posteriors of tests/regression/public_data.rs with the estimates of lme4, MASS, pscl and survival.
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) read.csv(file.path(arguments[2], paste0(name, ".csv")), stringsAsFactors = TRUE)

# How far an estimate may be from our mean, in posterior sds. The posteriors of scales, shapes and correlations
# are skewed, so their means lie well away from the peak of the likelihood.
tolerances <- c(coefficients = 0.25, others = 1)

# Estimates under our names.
named <- function(variable, values) {
  labels <- gsub("factor\\((\\w+)\\)", "\\1", sub("(Intercept)", "Intercept", names(values), fixed = TRUE))
  setNames(values, sprintf("%s[%s]", variable, labels))
}
group_sds <- function(fit) {
  groups <- lme4::VarCorr(fit)
  unlist(lapply(names(groups), function(group) named(paste0("sd_", group), attr(groups[[group]], "stddev"))))
}
negative_binomial <- function(formula, rows) {
  fit <- suppressMessages(lme4::glmer.nb(formula, rows))
  list(coefficients = named("b", lme4::fixef(fit)), others = c(group_sds(fit), shape = lme4::getME(fit, "glmer.nb.theta")))
}

references <- list(
  kidney_pooled = function() {
    formula <- survival::Surv(time, status) ~ age * factor(sex) + disease
    fit <- survival::survreg(formula, read("kidney"), dist = "lognormal")
    list(coefficients = named("b", coef(fit)), others = c(sigma = fit$scale))
  },
  # The likelihood peaks at a correlation of -1 and almost no spread of slopes, so those two are not compared.
  epil = function() {
    estimates <- negative_binomial(y ~ lbase + period + (1 + period | subject), read("epil"))
    estimates$others <- estimates$others[c("sd_subject[Intercept]", "shape")]
    estimates
  },
  Orthodont_normal = function() {
    fit <- lme4::lmer(distance ~ age + Sex + (1 + age | Subject), read("Orthodont"))
    correlation <- c("cor_Subject[Intercept,age]" = attr(lme4::VarCorr(fit)$Subject, "correlation")[1, 2])
    list(coefficients = named("b", lme4::fixef(fit)), others = c(group_sds(fit), correlation, sigma = sigma(fit)))
  },
  grouseticks_plain = function() {
    negative_binomial(TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | LOCATION), read("grouseticks"))
  },
  bioChemists = function() {
    fit <- pscl::hurdle(art ~ fem + mar + kid5 + phd + ment | 1, read("bioChemists"), dist = "negbin")
    zeros <- c(hu = plogis(-coef(fit, "zero")[[1]]))
    list(coefficients = c(named("b", coef(fit, "count")), zeros), others = c(shape = fit$theta[[1]]))
  },
  housing = function() {
    fit <- MASS::polr(ordered(Sat, c("Low", "Medium", "High")) ~ Infl + Type + Cont, read("housing"), Freq)
    list(coefficients = c(named("b", coef(fit)), named("cutpoint", fit$zeta)))
  }
)

for (name in names(references)) {
  summary <- jsonlite::fromJSON(file.path(arguments[1], paste0(name, ".json")))
  estimates <- references[[name]]()
  for (kind in names(estimates)) {
    theirs <- estimates[[kind]]
    ours <- summary[match(names(theirs), summary$name), ]
    distances <- abs(theirs - ours$mean) / ours$sd
    if (!isTRUE(all(distances < tolerances[[kind]]))) {
      print(data.frame(theirs, mean = ours$mean, sd = ours$sd, distances))
      stop("the ", kind, " of ", name, " differ")
    }
    cat(sprintf("%s: the %s agree within %.2f posterior sds\n", name, kind, max(distances)))
  }
}
