//! Compiles and runs the code in the README and the manual as doc tests.
