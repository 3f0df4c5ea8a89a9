//! What the replies mean.

use std::mem;

use redis::Value;
use sidelock_protocol::{ErrorKind, Moment};

use super::{
    Keeper,
    claims::Stage,
    lane::{Call, Step, Unconfirmed, Verb},
    sending::REPLICA_WAIT,
};
use crate::{
    claim::Event,
    store::redis::{
        net::{NodeId, Role, error_text},
        script::Obstacle,
    },
    text::age,
};

pub const NONSENSE: &str = "ERR the reply makes no sense";

impl Keeper {
    pub(super) fn take_reply(&mut self, node: NodeId, role: Role, reply: Value) {
        let Some(lane) = self.routes.nodes.get_mut(&node).map(|node| node.lane(role)) else {
            return;
        };
        match (lane.answered(), reply) {
            (Some(Call::Script { steps, sent }), Value::Array(results))
                if results.len() == steps.len() =>
            {
                self.take_results(node, steps, results, sent);
            }
            (Some(Call::Script { steps, .. }), Value::ServerError(error)) => {
                self.refused(node, &steps, &error_text(&error));
            }
            (Some(Call::Script { steps, .. }), _) => self.refused(node, &steps, NONSENSE),
            (Some(Call::Wait), reply) => {
                let grants = mem::take(&mut lane.unconfirmed);
                self.confirm(node, grants, reply);
            }
            (Some(Call::Info), info) => self.read_info(node, &info),
            (Some(Call::Other), _) => {}
            (None, _) => self.replace_link(node, role, "it sent a reply to nothing"),
        }
    }

    fn take_results(&mut self, node: NodeId, steps: Vec<Step>, results: Vec<Value>, sent: Moment) {
        let mut extended = Vec::new();
        for (step, result) in steps.into_iter().zip(results) {
            if self.key_of(step).is_none() {
                continue;
            }
            match (step.verb, result) {
                (_, Value::ServerError(error)) => self.refused(node, &[step], &error_text(&error)),
                (Verb::Query, result) => self.answer_query(step.id, result),
                (Verb::Claim, Value::Int(stamp @ 1..)) => {
                    self.granted(node, Unconfirmed { step, stamp: stamp.unsigned_abs(), sent });
                }
                (Verb::Claim, result) => match Obstacle::read(result) {
                    Some(obstacle) => self.blocked(node, step, &obstacle, sent),
                    None => self.refused(node, &[step], NONSENSE),
                },
                (_, Value::Int(0)) => self.forget(step.id, false),
                (Verb::Release, Value::Int(1)) => self.forget(step.id, true),
                (Verb::Resume, Value::Int(1)) => self.hold(step.id, 0, sent),
                (Verb::Renew, Value::Int(1)) => {
                    if let Some(claim) = self.claims.get_mut(&step.id) {
                        claim.stage = Stage::Held { renewing: false };
                    }
                    extended.push(step.id);
                }
                _ => self.refused(node, &[step], NONSENSE),
            }
        }
        if !extended.is_empty() {
            // From the send: the TTL may have started long before the reply came.
            self.outlet
                .send(Event::Extended { claims: extended, expires: sent + self.terms.lease });
        }
    }

    fn granted(&mut self, node: NodeId, grant: Unconfirmed) {
        if self.terms.replicas == 0 {
            return self.hold(grant.step.id, grant.stamp, grant.sent);
        }
        // A link that was replaced in the middle of this reply will bring no `WAIT`.
        match self.routes.nodes.get_mut(&node).filter(|node| node.work.owes_answer()) {
            Some(node) => node.work.unconfirmed.push(grant),
            None => self.retry(grant.step, "the connection to Redis ended"),
        }
    }

    fn confirm(&mut self, node: NodeId, grants: Vec<Unconfirmed>, reply: Value) {
        let wanted = self.terms.replicas;
        for Unconfirmed { step, stamp, sent } in grants {
            match &reply {
                _ if self.key_of(step).is_none() => {}
                Value::Int(count) if *count >= wanted.into() => self.hold(step.id, stamp, sent),
                Value::Int(count) => {
                    let problem = format!(
                        "{count} of the {wanted} Redis replicas that wait_replicas asks for \
                         confirmed the lock within {}",
                        age(REPLICA_WAIT)
                    );
                    self.fail(step.id, ErrorKind::Unavailable.because(problem));
                }
                Value::ServerError(error) => self.refused(node, &[step], &error_text(error)),
                _ => self.refused(node, &[step], NONSENSE),
            }
        }
    }
}
