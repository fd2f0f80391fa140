//! Settings from environment variables. One that is empty counts as not set.

pub fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} cannot be `{text}`")))
}

/// Words with commas between, in lower case.
pub fn list(name: &str) -> Option<Vec<String>> {
    Some(setting::<String>(name)?.split(',').map(|part| part.trim().to_lowercase()).collect())
}
