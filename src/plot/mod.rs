//! Pictures of a [`Chain`](crate::chain::Chain), and a report that holds them all.
//!
//! Each `plot_` method of a chain returns a [`Plot`]. To choose the quantities in it,
//! [`select`](crate::chain::Chain::select) them first.

mod axis;
mod band;
mod bins;
#[cfg(feature = "model")]
mod calibration;
mod choice;
#[cfg(feature = "model")]
pub(crate) mod curves;
mod energy;
mod figure;
mod forest;
mod histogram;
#[cfg(feature = "model")]
mod loo_pit;
mod mixing;
mod pairs;
#[cfg(feature = "png")]
mod png;
#[cfg(feature = "model")]
mod predictive;
mod render;
mod report;
#[cfg(feature = "model")]
mod survival;
#[cfg(feature = "model")]
mod uniformity;

use std::fmt;
use std::path::Path;

pub use band::Band;
#[cfg(feature = "model")]
pub(crate) use band::thinned;
pub use report::Report;

use crate::atomic;
use crate::{Error, Result};

/// A finished picture.
///
/// ```
/// # use ergodic::prelude::*;
/// # let folder = tempfile::tempdir().unwrap();
/// let target = density(1, |x| -0.5 * x[0] * x[0]);
/// let chain = Slice::new().on(&target).seed(1).run()?;
/// chain.plot_trace().save(folder.path().join("trace.svg"))?;
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Plot {
    title: &'static str,
    svg: String,
}

impl Plot {
    /// The picture as an SVG document, which can also stand inside HTML.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// Writes an `.svg` file or, with the `png` feature, a `.png` file. If the write fails, an
    /// old file stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => atomic::write(path, |out| out.write_all(self.svg.as_bytes())),
            #[cfg(feature = "png")]
            Some("png") => atomic::write(path, |out| out.write_all(&png::encode(&self.svg)?)),
            _ => {
                let remedy = "end it in `.svg`, or in `.png` with the feature `png` switched on";
                Err(Error::invalid("the path of the plot", path.display(), remedy))
            }
        }
    }
}

impl fmt::Debug for Plot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Plot").field("title", &self.title).finish_non_exhaustive()
    }
}

/// Text that XML can hold.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
