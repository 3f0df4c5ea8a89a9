//! Group commit: the steps that are pending become one script call for each server, or slot.

use std::{collections::VecDeque, time::Duration};

use redis::cmd;
use rustc_hash::FxHashMap;

use super::{
    Keeper,
    claims::{Claim, Stage},
    lane::{Call, Step, Verb},
    packer::millis,
};
use crate::{
    claim::ClaimId,
    store::redis::{
        layout,
        net::{NodeId, Role},
        script::Script,
    },
};

/// How long replicas get to confirm. Releases on the same link wait behind it.
pub const REPLICA_WAIT: Duration = Duration::from_millis(500);

/// Steps that can share a call have the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Batch {
    script: Script,
    slot: Option<u16>,
    alone: Option<ClaimId>,
}

fn mark_sent(claims: &mut FxHashMap<ClaimId, Claim>, step: Step) {
    if step.verb == Verb::Claim
        && let Some(Claim { stage: Stage::Asking { sent, .. }, .. }) = claims.get_mut(&step.id)
    {
        *sent = true;
    }
}

impl Keeper {
    pub(super) fn enqueue(&mut self, step: Step) {
        let Some(key) = self.key_of(step) else {
            return;
        };
        match self.routes.owner(key).and_then(|node| self.routes.nodes.get_mut(&node)) {
            Some(node) => node.lane(step.verb.role()).push(Step { asking: false, ..step }),
            None => {
                self.routes.doubt();
                let why = self
                    .routes
                    .problem
                    .clone()
                    .unwrap_or_else(|| "no Redis master has the key".into());
                self.retry(step, &why);
            }
        }
    }

    pub(super) fn send_pending(&mut self) {
        let mut rest = NodeId(0)..;
        while let Some((&id, node)) = self.routes.nodes.range_mut(rest.clone()).next() {
            if let Some(steps) = node.work.next_round(self.now) {
                self.send_round(id, Role::Work, steps);
            } else if let Some(steps) = node.renewal.next_round(self.now) {
                self.send_round(id, Role::Renewal, steps);
            } else {
                node.listener.iter_mut().for_each(|listener| listener.flush());
                rest = NodeId(id.0 + 1)..;
            }
        }
    }

    fn send_round(&mut self, node: NodeId, role: Role, steps: Vec<Step>) {
        let steps = steps.into_iter().filter_map(|step| {
            let key = self.key_of(step)?;
            let slot = self.routes.by_slot.then(|| layout::slot(key.as_str()));
            Some((
                Batch { script: step.verb.script(), slot, alone: step.alone.then_some(step.id) },
                step,
            ))
        });
        let mut steps: Vec<_> = steps.collect();
        // Stable, so releases stay ahead of claims, and claims in their order of arrival.
        steps.sort_by_key(|&(batch, _)| batch);

        let on_cluster = self.routes.is_cluster();
        let Some(lane) = self.routes.nodes.get_mut(&node).map(|node| node.lane(role)) else {
            return;
        };
        let (mut commands, mut calls) = (Vec::new(), VecDeque::new());
        for batch in steps.chunk_by(|one, other| one.0 == other.0) {
            let (Batch { script, slot, .. }, first) = batch[0];
            let steps: Vec<_> = batch.iter().map(|&(_, step)| step).collect();
            steps.iter().for_each(|&step| mark_sent(&mut self.claims, step));
            if first.asking {
                cmd("ASKING").write_packed_command(&mut commands);
                calls.push_back(Call::Other);
            }
            let claims = || steps.iter().map(|step| &self.claims[&step.id]).collect::<Vec<_>>();
            let packer = &mut self.packer;
            packer.command.clear();
            lane.loaded.begin_call(script, &mut packer.command);
            match script {
                Script::Claim => packer.claims(&claims(), slot, on_cluster),
                Script::Renew => packer.renewals(&claims(), self.now),
                Script::Resume => packer.resumptions(&claims()),
                Script::Inspect => {
                    let query = &self.queries[&first.id];
                    let command = packer.command.arg(1).arg(query.key.as_str());
                    command.arg(on_cluster).arg(query.evicts());
                }
            }
            packer.command.write_packed_command(&mut commands);
            calls.push_back(Call::Script { steps, sent: self.now });
        }
        if self.terms.replicas > 0 && steps.iter().any(|(_, step)| step.verb == Verb::Claim) {
            let mut wait = cmd("WAIT");
            wait.arg(self.terms.replicas).arg(millis(REPLICA_WAIT));
            wait.write_packed_command(&mut commands);
            calls.push_back(Call::Wait);
        }
        if !calls.is_empty() {
            lane.send(commands, calls, self.now);
        }
    }
}
