use std::time::Duration;

use super::{super::Term, *};
use crate::claim::Proof;

const LEASE: Duration = Duration::from_secs(30);

fn at(seconds: u64) -> Moment {
    Moment::BOOT + Duration::from_secs(seconds)
}

/// Claims in a session like etcd's, renewed at second 0.
struct Host {
    claims: Claims<()>,
    now: Moment,
    last: u64,
}

impl Host {
    fn new() -> Self {
        let claims = Claims::new("etcd", Timing::new(LEASE), usize::MAX / 2);
        let mut host = Self { claims, now: at(0), last: 0 };
        host.renew_at(0);
        host
    }

    fn renew_at(&mut self, seconds: u64) {
        self.now = at(seconds);
        self.claims.renewed(Lease::new(LEASE, self.now + LEASE, true), self.now);
    }

    fn obey(&mut self, command: Command) {
        self.claims.obey(command, self.now, |_, _, _| ((), 1));
    }

    fn new_claim(&mut self) -> ClaimId {
        self.last += 1;
        ClaimId(self.last)
    }

    fn wait_for(&mut self, key: &str, client: u32) -> ClaimId {
        let (claim, key, client) = (self.new_claim(), key.parse().unwrap(), ClientId(client));
        let mode = Mode::Exclusive;
        self.obey(Command::Claim { claim, key, mode, fair: true, wait: true, client });
        claim
    }

    fn hold(&mut self, key: &str) -> ClaimId {
        let claim = self.wait_for(key, 0);
        assert_eq!(self.answer(Ok(Outcome::Holds { stamp: 1 })), Action::Join);
        assert!(matches!(self.events()[..], [Event::Claimed { .. }]));
        claim
    }

    fn next_action(&mut self) -> Option<Action> {
        self.claims.next_step(self.now).map(|step| step.action)
    }

    /// Answers the next step, and returns what it was.
    fn answer(&mut self, outcome: Result<Outcome, Trouble>) -> Action {
        let step = self.claims.next_step(self.now).unwrap();
        self.claims.finished(step.claim, outcome, self.now);
        step.action
    }

    fn events(&mut self) -> Vec<Event> {
        let event = |output| if let Output::Event(event) = output { Some(event) } else { None };
        self.claims.take_outputs().into_iter().filter_map(event).collect()
    }
}

#[test]
fn a_clients_only_resume_does_not_wait_for_anothers_thousands() {
    let mut host = Host::new();
    for (index, client) in [1; 5000].into_iter().chain([2]).enumerate() {
        let claim = host.new_claim();
        host.obey(Command::Resume {
            claim,
            key: index.to_string().parse().unwrap(),
            mode: Mode::Exclusive,
            proof: Proof::from_iter([0; 12]),
            stamp: 0,
            safe_until: at(20),
            client: ClientId(client),
        });
    }

    let first_two = [(); 2].map(|()| host.claims.next_step(at(0)).unwrap().claim);

    assert_eq!(first_two, [ClaimId(1), ClaimId(5001)]);
}

#[test]
fn a_backlog_is_not_taken_for_the_stores_silence() {
    let mut host = Host::new();
    let [_, last] = ["a", "b"].map(|key| host.wait_for(key, 0));

    host.now = at(4);
    host.answer(Ok(Outcome::Holds { stamp: 1 }));
    host.claims.tick(&Trouble::silence(), at(8));
    assert!(matches!(host.events()[..], [Event::Claimed { .. }]));

    host.claims.tick(&Trouble::silence(), at(9));
    assert!(matches!(host.events()[..], [Event::Failed { claim, .. }] if claim == last));
    assert_eq!(host.next_action(), None);
}

#[test]
fn a_release_never_overtakes_the_step_that_it_undoes_and_holds_up_the_next_claim() {
    let mut host = Host::new();
    let claim = host.wait_for("k", 0);
    assert_eq!(host.next_action(), Some(Action::Join));

    host.obey(Command::Release { claim });
    host.wait_for("k", 0);
    assert_eq!(host.next_action(), None);
    host.claims.finished(claim, Ok(Outcome::Holds { stamp: 1 }), at(0));

    assert_eq!(host.answer(Ok(Outcome::Found)), Action::Leave);
    assert_eq!(host.events(), [Event::Released { claim, was_lost: false }]);
    assert_eq!(host.next_action(), Some(Action::Join));
}

#[test]
fn nothing_is_granted_on_a_session_that_may_soon_end() {
    let mut host = Host::new();
    host.now = at(16);
    host.wait_for("k", 0);

    host.answer(Ok(Outcome::Holds { stamp: 1 }));
    assert_eq!((host.events(), host.next_action()), (vec![], None));

    host.renew_at(17);
    host.answer(Ok(Outcome::Holds { stamp: 1 }));
    assert!(matches!(host.events()[..], [Event::Claimed { expires, .. }] if expires == at(47)));
}

#[test]
fn a_slow_answer_is_granted_on_but_not_one_that_a_frozen_daemon_has_slept_on() {
    for (answered, is_granted) in [(16, true), (21, false)] {
        let mut host = Host::new();
        let claim = host.wait_for("k", 0);
        host.now = at(14);
        host.next_action();

        host.claims.finished(claim, Ok(Outcome::Holds { stamp: 1 }), at(answered));

        assert_eq!(matches!(host.events()[..], [Event::Claimed { .. }]), is_granted);
    }
}

#[test]
fn a_keep_that_the_session_covers_costs_no_request() {
    let mut host = Host::new();
    let claim = host.hold("k");

    host.obey(Command::Keep { claim, until: at(30) });

    assert_eq!(host.events(), [Event::Kept { claim, until: at(30) }]);
    assert_eq!(host.next_action(), None);
}

#[test]
fn an_entry_that_may_have_left_the_session_is_not_extended_with_it() {
    let mut host = Host::new();
    let claim = host.hold("k");
    host.obey(Command::Keep { claim, until: at(40) });
    host.answer(Err(Trouble::silence()));

    host.renew_at(20);
    host.claims.listed(&host.claims.secrets().collect(), at(20));

    assert_eq!(host.events(), []);
}

#[test]
fn a_kept_entry_goes_back_to_the_session_only_once_that_covers_the_keep() {
    let mut host = Host::new();
    let claim = host.hold("k");
    host.obey(Command::Keep { claim, until: at(60) });
    assert_eq!(host.events(), []);
    host.answer(Ok(Outcome::Kept(Term::Until(at(60)))));
    assert!(host.events().contains(&Event::Kept { claim, until: at(60) }));

    for (second, action) in [(29, Action::Verify), (30, Action::Keep(Term::Session))] {
        host.renew_at(second);
        host.claims.listed(&HashSet::new(), host.now);
        assert_eq!(host.answer(Ok(Outcome::Found)), action);
    }
}
