//! Every writer goes through a symbolic link, even one whose target is not there yet.

use std::os::unix::fs::symlink;

use super::*;

/// Checks a write to `name` that is to reach the link called `linked`.
#[track_caller]
fn assert_writes_through(name: &str, linked: &str, write: impl Fn(&Path) -> Result<()>) {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    std::fs::create_dir(at("store")).unwrap();
    symlink("store/next", at(linked)).unwrap();
    symlink("target", at("store/next")).unwrap();
    for _ in 0..2 {
        write(&at(name)).unwrap();
        assert!(at(linked).is_symlink() && at("store/next").is_symlink());
        assert!(at("store/target").exists());
    }
    for target in [linked, "absent/target"] {
        std::fs::remove_file(at(linked)).unwrap();
        symlink(target, at(linked)).unwrap();
        assert!(matches!(write(&at(name)), Err(Error::Io { .. })), "a link to {target}");
        assert!(at(linked).is_symlink());
    }
}

#[test]
fn a_write_goes_through_a_dangling_link() {
    let chain = shallow_run();
    assert_writes_through("a.csv", "a.csv", |path| chain.write_csv(path));
    assert_writes_through("a.csv", "a_2.csv", |path| chain.write_stan_csv(path).map(drop));
    #[cfg(feature = "checkpoint")]
    {
        assert_writes_through("a.fit", "a.fit", |path| chain.save(path));
        let target = density(1, |x| -0.5 * x[0] * x[0]);
        let run = RandomWalk::new().on(&target).seed(1).warmup(0).draws(10);
        assert_writes_through("run", "run", |path| run.clone().checkpoint(path).run().map(drop));
    }
    #[cfg(feature = "plot")]
    assert_writes_through("a.svg", "a.svg", |path| chain.plot_autocorrelation().save(path));
    #[cfg(feature = "zarr")]
    assert_writes_through("a.zarr/", "a.zarr", |path| chain.write_zarr(path));
}
