//! Chains and data over MPI ranks. Each test starts itself again as jobs of 2 and of 3 ranks.

mod chains;
mod launch;
mod pool;
mod shards;

use std::path::Path;

use ergodic::run::Cluster;

/// Runs `body` on every rank of each job, with a folder that they share.
fn on_every_rank(body: impl FnOnce(Cluster, &Path)) {
    if let Some(folder) = std::env::var_os(launch::TASK) {
        return body(Cluster::join().unwrap(), folder.as_ref());
    }
    let test = std::thread::current().name().unwrap().to_owned();
    for ranks in [2, 3] {
        let folder = tempfile::tempdir().unwrap();
        let output =
            launch::mpirun(ranks, folder.path()).args([&test, "--exact"]).output().unwrap();
        let (out, errors) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{ranks} ranks:\n{out}\n{errors}");
        assert_eq!(out.matches("1 passed").count(), ranks, "{out}");
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: ergodic::Result<T>, words: &str) -> ergodic::Error {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(words), "no `{words}` in: {error}");
    error
}
