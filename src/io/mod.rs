//! Draws and data in other programs' formats.

#[cfg(feature = "ndarray")]
mod array;

#[cfg(feature = "csv")]
mod csv;
#[cfg(any(feature = "csv", feature = "zarr"))]
mod names;
#[cfg(feature = "zarr")]
mod zarr;
