//! Links that come and go, masters that change, and what the daemon is told of them.

use redis::{Value, cmd};
use tracing::{debug, info};

use super::{Keeper, lane::Call};
use crate::{
    claim::Event,
    store::redis::net::{LinkEvent, LinkId, Masters, NodeId, Report, Role, info_field, silence},
};

/// What the daemon was last told.
#[derive(Default)]
pub struct Health {
    reachable: Option<Result<(), String>>,
    warnings: Vec<String>,
}

impl Health {
    pub fn is_down(&self) -> bool {
        matches!(self.reachable, Some(Err(_)))
    }
}

impl Keeper {
    pub fn hear(&mut self, report: Report) {
        match report {
            Report::Link(link, event) => self.link_event(link, event),
            Report::Masters(Ok(masters)) => self.assign(&masters),
            Report::Masters(Err(why)) => {
                self.routes.problem = Some(why);
                self.tell_health();
            }
        }
    }

    fn link_event(&mut self, from: LinkId, event: LinkEvent) {
        let LinkId { node: id, role, .. } = from;
        let Some(node) = self.routes.nodes.get_mut(&id) else {
            return;
        };
        let Some(link) = node.link(role).filter(|link| link.id == from) else {
            return;
        };
        link.quiet_since = self.now;
        match event {
            LinkEvent::Value(value) if role == Role::Listening => self.take_news(id, value),
            LinkEvent::Value(value) => self.take_reply(id, role, value),
            LinkEvent::Broken(why) => self.replace_link(id, role, &why),
            LinkEvent::Refused(why) if role == Role::Work => {
                node.problem = Some(node.blame(&why));
                self.routes.doubt();
                self.tell_health();
            }
            LinkEvent::Refused(_) => {}
            LinkEvent::Ready(info) => {
                link.is_ready = true;
                match role {
                    Role::Work => node.problem = None,
                    // It may be another server now, and holders must hear soon what it has lost.
                    Role::Renewal => self.next_renewal = self.now,
                    Role::Listening => self.subscribe_all(id),
                }
                self.read_info(id, &info);
            }
        }
    }

    pub(super) fn replace_link(&mut self, id: NodeId, role: Role, why: &str) {
        self.routes.doubt();
        let Some(node) = self.routes.nodes.get_mut(&id) else {
            return;
        };
        let (address, why) = (node.address.clone(), node.blame(why));
        let Some(link) = node.link(role).filter(|link| link.is_ready) else {
            return;
        };
        debug!(?role, "replacing a connection: {why}");
        link.reopen(&address, &self.routes.network);
        if role != Role::Listening {
            let steps = node.lane(role).abandon();
            self.unanswered(steps, &why);
        }
    }

    /// Finds the links that have fallen silent.
    pub(super) fn check_links(&mut self) {
        let mut stalled = Vec::new();
        for (&id, node) in &mut self.routes.nodes {
            for (lane, command, call) in [
                (&mut node.work, &["PING"][..], Call::Other),
                (&mut node.renewal, &["INFO", "memory"], Call::Info),
            ] {
                if lane.owes_answer() {
                    if lane.link.has_stalled(self.now) {
                        stalled.push((id, lane.link.id.role, lane.link.patience));
                    }
                } else if lane.link.is_due_for_heartbeat(self.now) {
                    let command = cmd(command[0]).arg(&command[1..]).get_packed_command();
                    lane.send(command, [call].into(), self.now);
                }
            }
            if let Some(listener) = &mut node.listener
                && !listener.check_pulse(self.now)
            {
                stalled.push((id, Role::Listening, listener.link.patience));
            }
        }
        for (id, role, patience) in stalled {
            self.replace_link(id, role, &silence(patience));
        }
    }

    fn assign(&mut self, masters: &Masters) {
        self.routes.problem = None;
        for (id, mut node) in self.routes.assign(masters) {
            let why = node.blame("it is no longer a master");
            info!("{why}");
            for lane in [&mut node.work, &mut node.renewal] {
                self.unanswered(lane.abandon(), &why);
                lane.take_pending().into_iter().for_each(|step| self.retry(step, &why));
            }
            self.wake_all_at(id);
            self.next_renewal = self.now;
        }
        self.tell_health();
    }

    pub(super) fn read_info(&mut self, id: NodeId, info: &Value) {
        if let Some(node) = self.routes.nodes.get_mut(&id)
            && let Some(policy) = info_field(info, "maxmemory_policy")
        {
            node.eviction = (policy != "noeviction").then(|| policy.into());
        }
        self.tell_health();
    }

    pub(super) fn tell_health(&mut self) {
        let warnings = self.warnings();
        if warnings != self.health.warnings {
            self.health.warnings = warnings.clone();
            self.outlet.send(Event::Warnings(warnings));
        }
        let mut nodes = self.routes.nodes.values();
        let reachable = if nodes.clone().any(|node| node.work.link.is_ready) {
            Some(Ok(()))
        } else if nodes.clone().all(|node| node.problem.is_some()) {
            nodes.find_map(|node| node.problem.clone()).or(self.routes.problem.clone()).map(Err)
        } else {
            None
        };
        if let Some(reachable) = reachable
            && self.health.reachable.as_ref() != Some(&reachable)
        {
            self.outlet.send(reachable.clone().map_or_else(Event::Down, |()| Event::Up));
            self.health.reachable = Some(reachable);
            self.next_tick = self.now;
        }
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let is_partly_up = self.routes.nodes.values().any(|node| node.work.link.is_ready);
        for node in self.routes.nodes.values() {
            if let Some(policy) = &node.eviction {
                warnings.push(node.blame(&format!(
                    "maxmemory-policy {policy} can evict a held lock; set it to noeviction"
                )));
            }
            if node.listener.as_ref().is_some_and(|listener| listener.is_denied) {
                warnings.push(node.blame(
                    "the user may not subscribe, so waiters only poll; \
                     allow it +@pubsub and &redisson_lock__channel:*",
                ));
            }
            warnings.extend(node.problem.clone().filter(|_| is_partly_up));
        }
        warnings.extend(self.routes.problem.clone().filter(|_| is_partly_up));
        warnings
    }
}
