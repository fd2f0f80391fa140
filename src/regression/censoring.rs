//! What `cens(status)` or `cens(status, upper)` says of each row.

use super::expression::Expression;
use super::formula::{Arguments, Node};
use super::levels::labels;
use super::rows::Rows;
use crate::Result;

const STATUSES: &str =
    "give 'left', 'none', 'right' or 'interval', or -1, 0, 1 or 2, or a truth value for the right";

pub(super) struct Censoring {
    /// Whether each row is censored on the left, and on the right.
    pub sides: [Vec<bool>; 2],
    /// The end of each row's interval, if it is censored to one.
    pub uppers: Vec<Option<f64>>,
}

impl Censoring {
    /// For rows whose outcomes have these `values`.
    pub fn learn(call: Option<&Node>, values: &[Option<f64>], rows: &Rows) -> Result<Self> {
        let mut censoring = Self {
            sides: [vec![false; rows.len()], vec![false; rows.len()]],
            uppers: vec![None; rows.len()],
        };
        let Some(call) = call else { return Ok(censoring) };
        let inputs = Arguments::of(call, 1..=2, &[])?.inputs;
        let status = Expression::learn(inputs[0], rows)?;
        let mut ends = None;
        if let Some(node) = inputs.get(1) {
            let upper = Expression::learn(node, rows)?;
            ends = Some((upper.any_numbers(rows)?, upper));
        }
        for (row, label) in labels(&status.evaluate(rows)?).into_iter().enumerate() {
            let label = label.unwrap_or_default().to_lowercase();
            let refuse =
                |remedy| Err(call.mistake(status.fault(rows, row, format!("`{label}`"), remedy)));
            match (label.as_str(), &ends) {
                ("-1" | "left", _) => censoring.sides[0][row] = true,
                ("0" | "none" | "false", _) => {}
                ("1" | "right" | "true", _) => censoring.sides[1][row] = true,
                ("2" | "interval", None) => {
                    return refuse("give the upper ends too, as in `cens(status, upper)`");
                }
                ("2" | "interval", Some((ends, upper))) => {
                    let (Some(lower), end) = (values[row], ends[row]) else { continue };
                    if end.is_nan() || end < lower {
                        let remedy =
                            format!("give the upper end of the interval that starts at {lower}");
                        return Err(call.mistake(upper.fault(rows, row, end, &remedy)));
                    }
                    if end == f64::INFINITY {
                        censoring.sides[1][row] = true;
                    } else {
                        censoring.uppers[row] = Some(end);
                    }
                }
                _ => return refuse(STATUSES),
            }
        }
        Ok(censoring)
    }
}
