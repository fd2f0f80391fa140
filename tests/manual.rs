//! The manual's links resolve, and each of its pages is in the contents and in rustdoc.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The paths within `docs` of all pages but the contents.
fn pages() -> Vec<String> {
    let mut pages = Vec::new();
    for folder in fs::read_dir(root().join("docs")).unwrap() {
        let folder = folder.unwrap();
        let part = folder.file_name().into_string().unwrap();
        if !folder.path().is_dir() {
            assert!(part == "README.md" || !part.ends_with(".md"), "put docs/{part} in a folder");
            continue;
        }
        for file in fs::read_dir(folder.path()).unwrap() {
            let name = file.unwrap().file_name().into_string().unwrap();
            if name.ends_with(".md") {
                pages.push(format!("{part}/{name}"));
            }
        }
    }
    assert!(!pages.is_empty());
    pages
}

/// The lines outside code blocks.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    text.split("\n```").step_by(2).flat_map(str::lines)
}

fn link_targets(text: &str) -> Vec<String> {
    let mut targets = Vec::new();
    for line in prose(text) {
        let without_code: String = line.split('`').step_by(2).collect();
        for rest in without_code.split("](").skip(1) {
            targets.push(rest.split(')').next().unwrap().to_string());
        }
    }
    targets
}

/// The anchors that git hosts and rustdoc give to the headings.
fn anchors(text: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for heading in prose(text).filter(|line| line.starts_with('#')) {
        let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
        anchors.push(anchor);
    }
    anchors
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut files =
        Vec::from(["README.md", "CHANGELOG.md", "docs/README.md"].map(|x| root().join(x)));
    files.extend(pages().iter().map(|page| root().join("docs").join(page)));

    let mut broken = Vec::new();
    for file in &files {
        for target in link_targets(&read(file)) {
            if target.contains("://") {
                continue;
            }
            let (path, anchor) = target.split_once('#').unwrap_or((&target, ""));
            let linked = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let resolves = linked.exists()
                && (anchor.is_empty() || anchors(&read(&linked)).iter().any(|x| x == anchor));
            if !resolves {
                broken.push(format!("{}: {target}", file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn every_page_is_in_the_contents_and_in_rustdoc() {
    let contents = link_targets(&read(&root().join("docs/README.md")));
    let source = read(&root().join("src/manual.rs"));
    let mut modules = HashSet::new();
    for page in pages() {
        assert!(contents.contains(&page), "docs/README.md does not list {page}");

        // `src/manual.js` finds a page's module by the name of its file.
        let module = Path::new(&page).file_stem().unwrap().to_str().unwrap().replace('-', "_");
        let declaration = format!("page!({module}, \"{page}\"");
        assert!(source.contains(&declaration), "src/manual.rs lacks `{declaration})`");
        assert!(modules.insert(module), "another page has the file name of {page}");
    }
}
