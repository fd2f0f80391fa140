//! SVG to PNG, in a font that is compiled in.

use std::io;

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Options, Tree};

/// Pixels for each of the SVG's, so that text is sharp on dense screens.
const ZOOM: f32 = 2.0;

pub fn encode(svg: &str) -> io::Result<Vec<u8>> {
    let mut options = Options::default();
    options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
    options.fontdb_mut().set_sans_serif_family("DejaVu Sans");
    let tree = Tree::from_str(svg, &options).map_err(io::Error::other)?;
    let (width, height) = (ZOOM * tree.size().width(), ZOOM * tree.size().height());
    let mut pixels = Pixmap::new(width as u32, height as u32).ok_or(io::ErrorKind::InvalidData)?;
    resvg::render(&tree, Transform::from_scale(ZOOM, ZOOM), &mut pixels.as_mut());
    pixels.encode_png().map_err(io::Error::other)
}
