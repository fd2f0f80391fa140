# Compares what the named R packages make of the files of examples/export.rs with our own results.
options(warn = 2)
arguments <- commandArgs(trailingOnly = TRUE)

# Stan counts from 1, and R repairs names in its own way, so quantities are matched by their means.
agree <- function(means, r_hats, ours) {
  for (row in seq_len(nrow(ours))) {
    match <- which.min(abs(means - ours$mean[row]))
    stopifnot(abs(means[match] - ours$mean[row]) < 1e-9, abs(r_hats[match] - ours$r_hat[row]) < 1e-4)
  }
}
agree_by_posterior <- function(draws, results) {
  stopifnot(posterior::nchains(draws) == 4, posterior::niterations(draws) == results$summary$draws[1])
  summary <- posterior::summarise_draws(draws, "mean", "rhat")
  agree(as.numeric(summary$mean), as.numeric(summary$rhat), results$summary$rows)
}
stan_files <- function(folder) file.path(folder, sprintf("stan_%d.csv", 1:4))

checks <- list(
  posterior = function(folder, results) {
    agree_by_posterior(posterior::as_draws_df(read.csv(file.path(folder, "draws.csv"))), results)
  },
  cmdstanr = function(folder, results) {
    # It rightly warns that a run without trajectories, or with mixed kernels, has no energy.
    has_energy <- length(results$e_bfmi) > 0 && !anyNA(results$e_bfmi)
    quietly <- if (has_energy) identity else suppressWarnings
    fit <- quietly(suppressMessages(cmdstanr::as_cmdstan_fit(stan_files(folder))))
    agree_by_posterior(fit$draws(), results)
    stopifnot(sum(fit$sampler_diagnostics()[, , "divergent__"]) == results$divergences)
  },
  rstan = function(folder, results) {
    fit <- rstan::read_stan_csv(stan_files(folder))
    draws <- as.array(fit)
    agree(apply(draws, 3, mean), apply(draws, 3, rstan::Rhat), results$summary$rows)
    stopifnot(nrow(rstan::summary(fit)$summary) == dim(draws)[3])
    stopifnot(rstan::get_num_divergent(fit) == results$divergences)
  }
)
for (package in arguments[-1]) {
  for (run in c("sample", "gibbs", "hmc", "slice")) {
    folder <- file.path(arguments[1], run)
    checks[[package]](folder, jsonlite::read_json(file.path(folder, "results.json"), simplifyVector = TRUE))
  }
  cat(package, "passed\n")
}
