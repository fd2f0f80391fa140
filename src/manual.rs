// The manual, for rustdoc and as doc tests. Each page ends with the script that redirects its links.
#![doc = include_str!("../docs/README.md")]
#![doc = concat!("\n<script data-page='README.md'>\n", include_str!("manual.js"), "</script>")]
// The pages link only to files, so brackets as in E[v] are plain text.
#![allow(rustdoc::broken_intra_doc_links)]

/// Declares the module of a page. If it names a feature, its doc tests run only with that.
macro_rules! page {
    ($name:ident, $path:literal $(, $feature:literal)?) => {
        $(#[cfg(any(not(doctest), feature = $feature))])?
        #[doc = include_str!(concat!("../docs/", $path))]
        // Without the script, a doc test is named by its line in the page.
        #[cfg_attr(
            not(doctest),
            doc = concat!("\n<script data-page='", $path, "'>\n", include_str!("manual.js"), "</script>")
        )]
        pub mod $name {}
    };
}

page!(start, "1-first-steps/start.md");
page!(regression, "1-first-steps/regression.md");
page!(tables, "1-first-steps/tables.md", "csv");
page!(textbook, "1-first-steps/textbook.md", "plot");

page!(models, "2-models/models.md");
page!(data, "2-models/data.md");
page!(distributions, "2-models/distributions.md");
page!(hierarchies, "2-models/hierarchies.md");
page!(curves, "2-models/curves.md");
page!(hidden_states, "2-models/hidden-states.md");
page!(differential_equations, "2-models/differential-equations.md");
page!(extending, "2-models/extending.md");
page!(densities, "2-models/densities.md");

page!(estimates, "3-results/estimates.md");
page!(diagnostics, "3-results/diagnostics.md");
page!(model_checking, "3-results/model-checking.md");
page!(evidence, "3-results/evidence.md");
page!(plots, "3-results/plots.md", "plot");
page!(files, "3-results/files.md", "csv");

page!(runs, "4-runs/runs.md");
page!(warmup, "4-runs/warmup.md");
page!(checkpoints, "4-runs/checkpoints.md", "checkpoint");
page!(simulators, "4-runs/simulators.md");
page!(clusters, "4-runs/clusters.md", "checkpoint");
page!(webassembly, "4-runs/webassembly.md");

page!(samplers, "5-samplers/samplers.md");
page!(hamiltonian, "5-samplers/hamiltonian.md");
page!(tempering, "5-samplers/tempering.md");
page!(custom_samplers, "5-samplers/custom-samplers.md");
page!(integration, "5-samplers/integration.md");

page!(performance, "6-project/performance.md");
page!(benchmarks, "6-project/benchmarks.md");
page!(architecture, "6-project/architecture.md");

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
