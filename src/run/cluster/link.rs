//! Messages between rank 0, which leads, and each of the other ranks.
//!
//! Nothing here is collective. A rank that goes away, for whatever reason, says so in a message
//! like any other, so nobody is left waiting for it.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use serde::{Deserialize, Serialize};

use crate::chain::Stop;
use crate::control::lock;
use crate::density::Parameters;
use crate::density::Schema;
use crate::diagnostics::Trace;
use crate::run::round_plan::RoundPlan;
use crate::sampler::compose::{decode, encode};
use crate::{Error, Result};

pub(super) const LEADER: usize = 0;
/// A rank that waits for long sleeps this much between looks, as MPI itself would spin.
pub(super) const NAP: Duration = Duration::from_millis(1);

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// From the leader: continue these chains, whose traces come without their draws.
    Adopt { seed: u64, sampler: String, quantities: Schema, statistics: Schema, traces: Vec<Trace> },
    /// From the leader: take them through a round.
    Advance { plan: RoundPlan, turn: Duration },
    /// From the leader: cut the round short.
    Halt,
    /// To the leader: a sealed trace with the draws since the last, after a turn of this length.
    Update(Trace, Duration),
    /// To the leader: the round is over here, and why if it was cut short.
    Done(Option<Stop>),
    /// To the leader: an error, in this chain if in any. It does not replace `Done`.
    Failed { chain: Option<usize>, message: String },

    /// From the leader: be ready to evaluate a shard with these parameters.
    Serve(Parameters),
    /// From the leader: evaluate it.
    Evaluate { values: Vec<f64>, with_gradient: bool },
    /// To the leader: its value, unless it lacks a gradient that was asked for, and its gradient.
    Evaluated(Option<f64>, Vec<f64>),

    /// From the leader: the work is over, with this error if any.
    End(Option<String>),
    /// The sender is shutting down.
    Leaving,
}

/// This rank's end of all its connections. Only one thread at a time may use it.
pub(super) struct Link {
    pub rank: usize,
    pub size: usize,
    has_left: Vec<AtomicBool>,
    /// What has come from each rank while this one was sending.
    inboxes: Vec<Mutex<VecDeque<Vec<u8>>>>,
}

impl Link {
    /// MPI must have been initialised.
    pub fn new() -> Self {
        let world = SimpleCommunicator::world();
        let (rank, size) = (world.rank() as usize, world.size() as usize);
        let (has_left, inboxes) = (0..size).map(|_| Default::default()).unzip();
        Self { rank, size, has_left, inboxes }
    }

    /// The ranks that this one talks to.
    pub fn peers(&self) -> std::ops::Range<usize> {
        if self.rank == LEADER { LEADER + 1..self.size } else { LEADER..LEADER + 1 }
    }

    /// MPI need not buffer a message, so two ranks that both send must also receive meanwhile.
    pub fn send(&self, ranks: impl IntoIterator<Item = usize>, message: &Message) {
        let bytes = encode(message).expect("a message is plain data");
        if i32::try_from(bytes.len()).is_err() {
            let message = "a chain's state or latest draws pass MPI's 2 GiB; use `thin`".into();
            return self.send(ranks, &Message::Failed { chain: None, message });
        }
        for rank in ranks {
            let world = SimpleCommunicator::world();
            let peer = world.process_at_rank(rank as i32);
            mpi::request::scope(|scope| {
                let mut request = peer.immediate_send(scope, &bytes[..]);
                while let Err(pending) = request.test() {
                    lock(&self.inboxes[rank])
                        .extend(peer.immediate_probe().map(|_| peer.receive_vec().0));
                    request = pending;
                }
            });
        }
    }

    /// The next message from a rank, as soon as MPI can deliver it.
    pub fn receive(&self, rank: usize) -> Result<Message> {
        if !self.has_left[rank].load(Ordering::Relaxed) {
            let early = lock(&self.inboxes[rank]).pop_front();
            let bytes = early.unwrap_or_else(|| {
                SimpleCommunicator::world().process_at_rank(rank as i32).receive_vec().0
            });
            match decode(&bytes).map_err(|_| out_of_step(rank))? {
                Message::Leaving => self.has_left[rank].store(true, Ordering::Relaxed),
                message => return Ok(message),
            }
        }
        let message = "it ended before the work was done; see its own output for why".into();
        Err(Error::Rank { rank, message })
    }

    /// The next message from a rank, if there is one already.
    pub fn poll(&self, rank: usize) -> Option<Result<Message>> {
        let is_ready = self.has_left[rank].load(Ordering::Relaxed)
            || !lock(&self.inboxes[rank]).is_empty()
            || SimpleCommunicator::world().process_at_rank(rank as i32).immediate_probe().is_some();
        is_ready.then(|| self.receive(rank))
    }

    /// The next message from a rank, without taking a processor while it waits.
    pub fn wait(&self, rank: usize) -> Result<Message> {
        loop {
            match self.poll(rank) {
                Some(message) => return message,
                None => std::thread::sleep(NAP),
            }
        }
    }

    /// Ends a piece of work on all ranks, as it ended here on the leader.
    pub fn end<T>(&self, result: Result<T>) -> Result<Option<T>> {
        self.send(self.peers(), &Message::End(result.as_ref().err().map(Error::to_string)));
        result.map(Some)
    }

    /// Says that this rank is leaving, and discards what comes until its peers leave too.
    pub fn leave(&self) {
        self.send(self.peers(), &Message::Leaving);
        let is_here = |rank: &usize| !self.has_left[*rank].load(Ordering::Relaxed);
        while self.peers().any(|rank| is_here(&rank)) {
            if self.peers().filter(is_here).filter_map(|rank| self.poll(rank)).count() == 0 {
                std::thread::sleep(NAP);
            }
        }
    }
}

/// What the leader's [`Message::End`] means to another rank.
pub(super) fn ended<T>(error: Option<String>) -> Result<Option<T>> {
    error.map_or(Ok(None), |message| Err(Error::Rank { rank: LEADER, message }))
}

pub(super) fn out_of_step(rank: usize) -> Error {
    let message = "it is doing something else; run the same program on every rank".into();
    Error::Rank { rank, message }
}
