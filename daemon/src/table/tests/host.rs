//! One table, with the test playing its clients, its store and its clock.

use std::{collections::BTreeMap, mem, time::Duration};

use serde_json::{Value, json};
use sidelock_protocol::latest::{
    ErrorKind, GrantId, Granted, Key, LossReason, Moment, Refusal, RequestId, Resume, Scope,
};

use crate::{
    claim::{ClaimId, Command, Event, Proof},
    settings::Limits,
    table::{Answer, Call, Client, ConnectionId, Input, Output, StoreId, Table},
};

pub const LEASE: Duration = Duration::from_secs(30);
pub const NO_COMMANDS: [&str; 0] = [];

pub fn resume(granted: &Granted) -> Call {
    let keys = granted.tokens.keys().cloned().collect();
    Call::Resume(Resume {
        keys,
        ticket: granted.ticket.clone().unwrap(),
        owner: None,
        valid_ms: None,
    })
}

pub struct Host {
    pub table: Table,
    now: Moment,
    last_id: u64,
    /// The latest claim on each key, and the key of each claim.
    claims: BTreeMap<String, ClaimId>,
    keys: BTreeMap<ClaimId, Key>,
    commands: Vec<String>,
    pub last_command: Option<Command>,
    releasing: Vec<ClaimId>,
    answers: BTreeMap<RequestId, Answer>,
    pub losses: Vec<(GrantId, LossReason)>,
}

impl Host {
    pub fn new() -> Self {
        Self::with(Limits::default(), Scope::Cluster)
    }

    pub fn with(limits: Limits, scope: Scope) -> Self {
        Self {
            table: Table::new(LEASE, limits, vec![("default".into(), scope)]),
            now: Moment::BOOT + LEASE,
            last_id: 0,
            claims: BTreeMap::new(),
            keys: BTreeMap::new(),
            commands: Vec::new(),
            last_command: None,
            releasing: Vec::new(),
            answers: BTreeMap::new(),
            losses: Vec::new(),
        }
    }

    pub fn feed(&mut self, input: Input) {
        self.table.handle(self.now, input);
        while let Some(output) = self.table.poll_output() {
            match output {
                Output::Reply { request, answer, .. } => drop(self.answers.insert(request, answer)),
                Output::Lost { grant, reason, .. } => self.losses.push((grant, reason)),
                Output::Store(_, command) => self.record(command),
                Output::HeldLong { .. } | Output::Observed(_) | Output::Audited(..) => {}
            }
        }
    }

    fn record(&mut self, command: Command) {
        if let Command::Claim { claim, key, .. } | Command::Resume { claim, key, .. } = &command {
            self.claims.insert(key.to_string(), *claim);
            self.keys.insert(*claim, key.clone());
        }
        self.last_command = Some(command.clone());
        let (verb, claim) = match command {
            Command::Claim { claim, .. } => ("claim", claim),
            Command::Resume { claim, .. } => ("resume", claim),
            Command::Keep { claim, .. } => ("keep", claim),
            Command::Expire { claim, .. } => ("expire", claim),
            Command::Release { claim } => {
                self.releasing.push(claim);
                ("release", claim)
            }
        };
        self.commands.push(format!("{verb} {}", self.keys[&claim]));
    }

    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
        self.feed(Input::Tick);
    }

    pub fn connect(&mut self) -> ConnectionId {
        self.last_id += 1;
        let connection = ConnectionId(self.last_id);
        let client = Client { name: "billing".into(), pid: 4182, uid: 1000 };
        self.feed(Input::Introduced { connection, client, wants_tickets: true });
        connection
    }

    pub fn call(&mut self, connection: ConnectionId, call: Call) -> RequestId {
        self.last_id += 1;
        let request = RequestId(self.last_id);
        self.feed(Input::Call { connection, request, call });
        request
    }

    /// Waits for ever, unless `options` say otherwise.
    pub fn acquire(&mut self, client: ConnectionId, keys: &[&str], options: Value) -> RequestId {
        let mut fields = json!({"keys": keys, "wait_ms": -1});
        fields.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        self.call(client, Call::Acquire(StoreId(0), serde_json::from_value(fields).unwrap()))
    }

    /// Acquires a key that is free, and forgets the commands so far.
    pub fn hold(&mut self, client: ConnectionId, key: &str, options: Value) -> Granted {
        let request = self.acquire(client, &[key], options);
        self.store_grants(key);
        if self.store_commands().contains(&format!("keep {key}")) {
            self.store_keeps(key);
        }
        self.granted(request)
    }

    pub fn release(&mut self, client: ConnectionId, granted: &Granted) -> RequestId {
        self.call(client, Call::Release { grant: granted.grant, waive_keep: false, wait: true })
    }

    pub fn store_says(&mut self, key: &str, event: impl FnOnce(ClaimId) -> Event) {
        self.feed(Input::Store(StoreId(0), event(self.claims[key])));
    }

    pub fn store_grants(&mut self, key: &str) {
        self.last_id += 1;
        let (stamp, expires) = (self.last_id, self.now + LEASE);
        let proof = Proof::from_iter(stamp.to_be_bytes());
        self.store_says(key, |claim| Event::Claimed { claim, stamp, proof, expires });
    }

    pub fn store_blocks(&mut self, key: &str) {
        self.store_says(key, |claim| Event::Blocked { claim, holder: "host web-2".into() });
    }

    pub fn store_keeps(&mut self, key: &str) {
        self.store_says(key, |claim| Event::Kept { claim, until: Moment::NEVER });
    }

    pub fn store_renews(&mut self, key: &str) {
        let expires = self.now + LEASE;
        self.store_says(key, |claim| Event::Extended { claims: vec![claim], expires });
    }

    /// Returns the number of commands since the last call.
    pub fn store_confirms_releases(&mut self) -> usize {
        while let Some(claim) = self.releasing.pop() {
            self.feed(Input::Store(StoreId(0), Event::Released { claim, was_lost: false }));
        }
        self.store_commands().len()
    }

    /// Those since the last call, such as "claim a".
    pub fn store_commands(&mut self) -> Vec<String> {
        mem::take(&mut self.commands)
    }

    pub fn answer(&self, request: RequestId) -> Option<&Answer> {
        self.answers.get(&request)
    }

    #[track_caller]
    pub fn granted(&self, request: RequestId) -> Granted {
        match self.answer(request) {
            Some(Answer::Granted(granted)) => granted.clone(),
            other => panic!("not granted: {other:?}"),
        }
    }

    #[track_caller]
    pub fn refused(&self, request: RequestId, error: ErrorKind) -> &str {
        match self.answer(request) {
            Some(Answer::Refused(refusal @ Refusal { message, .. })) if refusal.error == error => {
                message
            }
            other => panic!("not refused as {error:?}: {other:?}"),
        }
    }
}
