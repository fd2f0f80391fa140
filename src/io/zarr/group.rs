//! Groups of arrays with named dimensions, as xarray reads them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};
use zarrs::array::{ArrayBuilder, FillValue, data_type};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::GroupBuilder;
use zarrs::metadata_ext::group::consolidated_metadata::ConsolidatedMetadata;
use zarrs::node::Node;

use crate::chain::Chain;
use crate::density::Schema;
use crate::io::names::escape;

type Written = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// The version of the layout, which goes up if a group or an array changes its meaning.
const FORMAT_VERSION: u32 = 2;
/// A chunk holds draws of one chain, and about this many values.
const CHUNK_VALUES: usize = 1 << 20;

/// An array takes the last type that any of its elements has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Flag,
    Integer,
    Real,
}

pub struct Element<'a> {
    pub kind: Type,
    pub chains: Vec<&'a [f64]>,
}

impl Element<'_> {
    /// It is real after all unless integers hold all its values and it needs no padding.
    pub fn stored_type(&self) -> Type {
        let is_whole = |x: &f64| *x == (*x as i64) as f64 && x.abs() < 9e15;
        let fits =
            |chain: &&[f64]| chain.len() == self.chains[0].len() && chain.iter().all(is_whole);
        if self.kind == Type::Integer && !self.chains.iter().all(fits) {
            Type::Real
        } else {
            self.kind
        }
    }
}

pub struct Group<'a> {
    pub name: String,
    /// Whether its arrays start with the dimensions chain and draw.
    pub is_drawn: bool,
    pub schema: Schema,
    /// One for each column of the schema.
    pub elements: Vec<Element<'a>>,
}

impl Group<'_> {
    /// Only these draws, of the chains that reach them.
    fn part(&self, suffix: &str, draws: &Range<usize>) -> Self {
        let elements = self.elements.iter().map(|Element { kind, chains }| {
            let chains = chains.iter().filter(|chain| chain.len() > draws.start);
            let chains = chains.map(|chain| &chain[draws.start..draws.end.min(chain.len())]);
            Element { kind: *kind, chains: chains.collect() }
        });
        let (name, schema) = (format!("{}{suffix}", self.name), self.schema.clone());
        Self { name, schema, is_drawn: true, elements: elements.collect() }
    }
}

struct Dimension {
    name: String,
    coordinates: Vec<usize>,
    /// These stand for the coordinates, if there are any.
    labels: Vec<String>,
}

struct Store<'a> {
    folder: &'a Path,
    files: Arc<FilesystemStore>,
}

/// Writes a store into an empty folder.
pub fn write(folder: &Path, chain: &Chain, groups: &[Group]) -> Written {
    let store = Store { folder, files: Arc::new(FilesystemStore::new(folder)?) };
    let mut attributes = Map::from_iter([
        ("inference_library".to_owned(), Value::from("ergodic")),
        ("inference_library_version".to_owned(), env!("CARGO_PKG_VERSION").into()),
        ("ergodic_format_version".to_owned(), FORMAT_VERSION.into()),
    ]);
    if let Some(run) = &chain.provenance {
        // As text, since JSON readers round large numbers.
        attributes.insert("seed".to_owned(), run.seed.to_string().into());
        attributes.insert("sampler".to_owned(), run.sampler.as_str().into());
    }
    let node = |path: &str| {
        GroupBuilder::new().attributes(attributes.clone()).build(store.files.clone(), path)
    };
    let mut root = node("/")?;
    root.store_metadata()?;
    let add = |group: &Group, drawn: &[Dimension]| {
        node(&format!("/{}", group.name))?.store_metadata()?;
        store.write_group(group, drawn)
    };
    groups.iter().filter(|group| !group.is_drawn).try_for_each(|group| add(group, &[]))?;
    // ArviZ needs chains of one length, so what some have beyond it goes to groups of its own.
    let (common, longest) =
        (chain.view().common_length(), chain.draws_per_chain().into_iter().max());
    let parts = [("", 0..common), ("_rest", common..longest.unwrap_or(0))];
    for (suffix, draws) in parts.into_iter().filter(|(_, draws)| !draws.is_empty()) {
        let chains = chain.traces.iter().filter(|trace| trace.len() > draws.start);
        let drawn = [
            ("chain", chains.map(|trace| trace.number).collect()),
            ("draw", draws.clone().collect()),
        ]
        .map(|(name, coordinates)| Dimension {
            name: name.to_owned(),
            coordinates,
            labels: Vec::new(),
        });
        for group in groups.iter().filter(|group| group.is_drawn) {
            add(&group.part(suffix, &draws), &drawn)?;
        }
    }
    let metadata = Node::open(&store.files, "/")?.consolidate_metadata().unwrap_or_default();
    root.set_consolidated_metadata(Some(ConsolidatedMetadata { metadata, ..Default::default() }));
    Ok(root.store_metadata()?)
}

/// A name that is one harmless part of a path on any system. If it is `taken`, its first letter
/// is escaped.
fn file_name(name: &str, is_taken: bool) -> String {
    let stem = name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_device = matches!(stem.as_str(), "con" | "prn" | "aux" | "nul")
        || matches!(
            stem.as_bytes(),
            [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
        );
    let is_reserved = is_taken
        || is_device
        || name.starts_with("__")
        || name.starts_with('.')
        || name == "zarr.json";
    escape(name, |offset, character| {
        r#"/\:*?"<>|"#.contains(character)
            || offset == 0 && is_reserved
            || offset + 1 == name.len() && matches!(character, '.' | ' ')
    })
}

impl Store<'_> {
    fn write_group(&self, group: &Group, drawn: &[Dimension]) -> Written {
        let number =
            |label: &String| label.parse::<usize>().ok().filter(|x| x.to_string() == *label);
        let variables = group.schema.arrays(&|_| true);
        let axis_name = |name: &str, axis: usize| format!("{name}_dim_{axis}");
        let taken: HashSet<String> = (variables.iter())
            .flat_map(|array| (0..array.axes.len()).map(|axis| axis_name(array.name, axis)))
            .collect();
        // ArviZ stacks chains and draws into `sample`.
        let is_counter =
            |name: &str| matches!(name.to_ascii_lowercase().as_str(), "chain" | "draw" | "sample");

        drawn.iter().try_for_each(|dimension| self.write_coordinates(group, dimension))?;
        let arrays: HashSet<String> =
            variables.iter().map(|array| array.name.to_lowercase()).collect();
        let mut shared = HashMap::<String, Vec<String>>::new();
        for variable in variables {
            let name = file_name(
                variable.name,
                taken.contains(variable.name) || is_counter(variable.name),
            );
            let mut own = Vec::<Dimension>::new();
            for (index, (axis, labels)) in variable.axes.into_iter().enumerate() {
                // Arrays share a factor's dimension, unless its name or its labels there differ.
                let is_free = |name: &String| {
                    !(is_counter(name)
                        || name.is_empty()
                        || arrays.contains(&name.to_lowercase())
                        || taken.contains(name))
                        && *name == file_name(name, false)
                        && own.iter().all(|x| x.name != *name)
                        && shared.get(name).is_none_or(|known| *known == labels)
                };
                let name = axis
                    .name
                    .as_ref()
                    .map(|name| name.replace(':', "_"))
                    .filter(is_free)
                    .unwrap_or_else(|| axis_name(&name, index));
                let is_written = shared.insert(name.clone(), labels.clone()).is_some();
                own.push(
                    match labels
                        .iter()
                        .map(number)
                        .collect::<Option<_>>()
                        .filter(|_| axis.name.is_none())
                    {
                        Some(coordinates) => Dimension { name, coordinates, labels: Vec::new() },
                        None => {
                            Dimension { name, coordinates: (0..labels.len()).collect(), labels }
                        }
                    },
                );
                own.last()
                    .filter(|_| !is_written)
                    .map_or(Ok(()), |new| self.write_coordinates(group, new))?;
            }
            let elements: Vec<&Element> =
                variable.columns.iter().map(|&at| &group.elements[at]).collect();
            let kind =
                elements.iter().map(|element| element.stored_type()).max().unwrap_or(Type::Real);
            let value = |chain: usize, draw: usize, at: usize| {
                elements[at].chains[chain].get(draw).copied().unwrap_or(f64::NAN)
            };
            self.write_array(&format!("{}/{name}", group.name), kind, drawn, &own, &value)?;
        }
        Ok(())
    }

    fn write_coordinates(&self, group: &Group, dimension: &Dimension) -> Written {
        let (path, own) =
            (format!("{}/{}", group.name, dimension.name), std::slice::from_ref(dimension));
        if !dimension.labels.is_empty() {
            let shape = vec![dimension.labels.len() as u64];
            let array =
                ArrayBuilder::new(shape.clone(), shape, data_type::string(), FillValue::from(""))
                    .dimension_names(Some([dimension.name.as_str()]))
                    .build(self.files.clone(), &format!("/{path}"))?;
            array.store_metadata()?;
            return Ok(array.store_chunk(&[0], dimension.labels.clone())?);
        }
        self.write_array(&path, Type::Integer, &[], own, &|_, _, at| {
            dimension.coordinates[at] as f64
        })
    }

    /// `value` takes a chain, a draw and a place along the array's `own` dimensions, row by row.
    fn write_array(
        &self,
        path: &str,
        kind: Type,
        drawn: &[Dimension],
        own: &[Dimension],
        value: &dyn Fn(usize, usize, usize) -> f64,
    ) -> Written {
        if self.folder.join(path).exists() {
            return Err(
                format!("two names are both `{path}` on this file system; rename one").into()
            );
        }
        let length = |dimension: &Dimension| dimension.coordinates.len();
        let width: usize = own.iter().map(length).product();
        let [chains, draws] = [0, 1].map(|axis| drawn.get(axis).map_or(1, length));
        let chunks = (draws * width).div_ceil(CHUNK_VALUES).min(draws);
        let chunk_draws = draws.div_ceil(chunks);

        let dimensions = || drawn.iter().chain(own);
        let shape: Vec<u64> = dimensions().map(|dimension| length(dimension) as u64).collect();
        let mut chunk_shape = shape.clone();
        chunk_shape[..drawn.len()].copy_from_slice(&[1, chunk_draws as u64][..drawn.len()]);
        let (data_type, fill) = match kind {
            Type::Flag => (data_type::bool(), FillValue::from(false)),
            Type::Integer => (data_type::int64(), FillValue::from(0_i64)),
            Type::Real => (data_type::float64(), FillValue::from(f64::NAN)),
        };
        let array = ArrayBuilder::new(shape, chunk_shape, data_type, fill)
            .dimension_names(Some(dimensions().map(|dimension| dimension.name.as_str())))
            .build(self.files.clone(), &format!("/{path}"))?;
        array.store_metadata()?;

        let mut index = vec![0; drawn.len() + own.len()];
        for chain in 0..chains {
            for (chunk, start) in (0..draws).step_by(chunk_draws).enumerate() {
                index[..drawn.len()].copy_from_slice(&[chain as u64, chunk as u64][..drawn.len()]);
                let row = |draw| (0..width).map(move |at| value(chain, draw, at));
                let values = (start..start + chunk_draws).flat_map(row);
                match kind {
                    Type::Flag => {
                        array.store_chunk(&index, values.map(|x| x > 0.0).collect::<Vec<_>>())
                    }
                    Type::Integer => {
                        array.store_chunk(&index, values.map(|x| x as i64).collect::<Vec<_>>())
                    }
                    Type::Real => array.store_chunk(&index, values.collect::<Vec<_>>()),
                }?;
            }
        }
        Ok(())
    }
}
