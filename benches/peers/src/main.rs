//! Prints how `ergodic` compares with nuts-rs, as Markdown tables.
//!
//! `cargo run --release --manifest-path benches/peers/Cargo.toml -- [OPTIONS] [PARTS_OF_NAMES]`
//!
//! With `ERGODIC_POSTERIORDB` set, the quick set includes the reference posteriors. With
//! `ERGODIC_HARD` set, the slow posteriors follow as a second set. `--generated` runs generated
//! models instead of both.

mod answers;
mod contenders;
mod costs;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/trust/generated/mod.rs"]
mod generated;
mod generated_set;
#[path = "../../../tests/reference/hard.rs"]
mod hard;
mod more_hard;
mod named;
#[path = "../../../tests/reference/posteriors.rs"]
mod posteriors;
mod simulated;
mod subject;
mod tables;
mod targets;

use std::ops::Range;
use std::time::Duration;

use answers::Answers;
use clap::Parser;
use contenders::{Contender, Outcome};
use generated::Generated;
use subject::Subject;

#[derive(Parser)]
struct Options {
    /// Only targets whose names hold one of these
    names: Vec<String>,
    /// Runs of each sampler [default: 7 on the quick set, 3 on the slow, 1 on the generated]
    #[arg(long)]
    seeds: Option<u64>,
    /// Seconds after which a run is stopped, and scored on the draws it has
    #[arg(long, default_value_t = 20.0)]
    cap: f64,
    /// Only these samplers
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contender>,
    /// Run the generated models of these seeds instead, such as 0..48
    #[arg(long, value_parser = parse_range)]
    generated: Option<Range<u64>>,
    /// Compare with our own `Nuts` and `Rotation` instead, on the generated models or else the slow set
    #[arg(long)]
    named: bool,
    /// Print the cost of each slow posterior's gradient instead
    #[arg(long)]
    gradients: bool,
    /// Print how a run's cost grows with its model instead
    #[arg(long)]
    growth: bool,
}

fn parse_range(text: &str) -> Result<Range<u64>, String> {
    let ends = text.split_once("..").map(|(first, end)| (first.parse(), end.parse()));
    match ends {
        Some((Ok(first), Ok(end))) if first < end => Ok(first..end),
        _ => Err("give a range of seeds, such as 0..48".into()),
    }
}

impl Options {
    fn chooses(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|part| name.contains(part))
    }
}

/// A target, and the runs of each contender on it.
struct Row {
    subject: Subject,
    runs: [Vec<Outcome>; 4],
}

fn main() {
    let options = Options::parse();
    if options.gradients {
        return costs::print_gradients(|name| options.chooses(name));
    } else if options.growth {
        return costs::print_growth();
    } else if options.named {
        let subjects = match options.generated.clone() {
            Some(seeds) => {
                seeds.flat_map(|seed| generated_set::spellings(&Generated::new(seed))).collect()
            }
            None => slow_set(),
        };
        let chosen = subjects.into_iter().filter(|subject| options.chooses(&subject.name));
        return named::print(chosen, options.cap);
    } else if let Some(models) = options.generated.clone() {
        return generated_set::print(models, &options);
    }
    let is_set = |variable| std::env::var_os(variable).is_some();

    let mut quick = targets::all();
    if is_set("ERGODIC_POSTERIORDB") {
        quick.extend(posteriors::all().into_iter().map(|(name, model)| {
            let known = Answers::published(&posteriors::read(name, "reference.json"));
            Subject::new(short(name), model).with_reference(Some(known))
        }));
    }
    let rows = measure(quick, options.seeds.unwrap_or(7), &options);
    tables::print_scores("ESS per 1000 gradients", &rows, |run| 1e3 * run.ess / run.gradients);
    tables::print_scores("ESS per millisecond", &rows, |run| 1e-3 * run.ess / run.seconds);
    tables::print_overheads(&rows);

    if is_set("ERGODIC_HARD") {
        let rows = measure(slow_set(), options.seeds.unwrap_or(3), &options);
        tables::print_scores("ESS per second", &rows, |run| run.ess / run.seconds);
    }
    tables::print_legend(options.cap);
}

fn short(name: &str) -> &str {
    name.split('-').next().unwrap_or(name)
}

fn slow_set() -> Vec<Subject> {
    // The topics of LDA can swap places, so its draws have no ESS worth comparing.
    let slow = hard::all().into_iter().chain(more_hard::all());
    let slow = slow.filter(|(name, _)| !name.contains("lda"));
    let slow = slow.map(|(name, model)| {
        let known = hard::reference(name).as_ref().map(Answers::published);
        Subject::new(short(name), model).with_reference(known)
    });
    let own = [
        ("centred_schools", simulated::centred_schools()),
        ("volatility", simulated::volatility(1000)),
    ];
    slow.chain(own.map(|(name, model)| Subject::new(name, model))).collect()
}

fn measure(subjects: Vec<Subject>, seeds: u64, options: &Options) -> Vec<Row> {
    let row = |subject: Subject| {
        eprintln!("{}", subject.name);
        let mut runs: [Vec<Outcome>; 4] = Default::default();
        for seed in 1..=seeds {
            for (contender, runs) in Contender::ALL.into_iter().zip(&mut runs) {
                // A sampler that had no draws at the cap is not kept waiting for again.
                let is_hopeless = runs.last().is_some_and(|run| run.ess.is_nan());
                if !is_hopeless && (options.only.is_empty() || options.only.contains(&contender)) {
                    runs.push(contender.run(&subject, seed, Duration::from_secs_f64(options.cap)));
                }
            }
        }
        answers::check(subject.reference.as_ref(), &mut runs);
        Row { subject, runs }
    };
    subjects.into_iter().filter(|subject| options.chooses(&subject.name)).map(row).collect()
}
