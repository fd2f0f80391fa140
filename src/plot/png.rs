//! SVG to PNG, in a font that is compiled in.

use std::io;

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree};

/// Pixels for each of the SVG's, so that text is sharp on dense screens.
const ZOOM: f32 = 2.0;

/// Answers every request for a font with the same one.
struct DejaVu;

impl FontResolver for DejaVu {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(dejavu::sans::regular(), 0))
    }
}

pub fn encode(svg: &str) -> io::Result<Vec<u8>> {
    let resolvers = Resolvers { font: &DejaVu, ..Resolvers::default() };
    let tree = Tree::from_str(svg, &Options::default(), &resolvers).map_err(io::Error::other)?;
    let (width, height) = (ZOOM * tree.size().width(), ZOOM * tree.size().height());
    let mut pixels = Pixmap::new(width as u32, height as u32).ok_or(io::ErrorKind::InvalidData)?;
    resvg::render(&tree, Transform::from_scale(ZOOM, ZOOM), &mut pixels.as_mut());
    pixels.encode_png().map_err(io::Error::other)
}
