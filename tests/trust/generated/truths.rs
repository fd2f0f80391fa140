//! True values, under the names that a chain gives them.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Truths {
    /// Coefficients, scales and shapes.
    pub scalars: Vec<(String, f64)>,
    /// The elements of each array of effects.
    pub arrays: Vec<Vec<(String, f64)>>,
}

impl Truths {
    /// Records a value, and returns it.
    pub(super) fn scalar(&mut self, name: impl Into<String>, value: f64) -> f64 {
        self.scalars.push((name.into(), value));
        value
    }

    pub(super) fn vector(&mut self, name: &str, values: &[f64]) {
        let elements = values.iter().enumerate().map(|(i, &value)| (format!("{name}[{i}]"), value));
        self.arrays.push(elements.collect());
    }

    pub(super) fn matrix(&mut self, name: &str, rows: &[Vec<f64>]) {
        let mut elements = Vec::new();
        for (i, row) in rows.iter().enumerate() {
            for (j, &value) in row.iter().enumerate() {
                elements.push((format!("{name}[{i},{j}]"), value));
            }
        }
        self.arrays.push(elements);
    }

    pub fn names(&self) -> Vec<&str> {
        let all = self.scalars.iter().chain(self.arrays.iter().flatten());
        all.map(|(name, _)| name.as_str()).collect()
    }
}
