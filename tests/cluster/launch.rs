//! Starting this program as the ranks of an OpenMPI job on this machine alone.

use std::process::Command;

/// The variable that tells a process that it is a rank, and may tell it more.
pub const TASK: &str = "ERGODIC_RANK_TASK";

/// The ranks talk over shared memory, and their launcher over loopback. A job that hangs fails.
pub fn mpirun(ranks: usize, task: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("mpirun");
    command.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
        "--timeout",
        "120",
    ]);
    let settings = [
        ("pml", "ob1"),
        ("btl", "self,vader"),
        ("btl_vader_single_copy_mechanism", "none"),
        ("oob_tcp_if_include", "lo"),
    ];
    for (name, value) in settings {
        command.args(["--mca", name, value]);
    }
    command.args(["-n", &ranks.to_string()]).arg(std::env::current_exe().unwrap()).env(TASK, task);
    command
}
