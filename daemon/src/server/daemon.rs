//! The daemon's state: the lock table, and the sessions and stores that its outputs go to.

use std::{
    collections::HashMap,
    mem,
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::{Arc, Mutex, Weak, atomic::Ordering::Relaxed},
};

use bytes::BytesMut;
use rustc_hash::FxHashMap;
use rustix::process::{Resource, getrlimit};
use serde::Serialize;
use sidelock_protocol::latest::{
    Checked, Done, ErrorKind, FrameError, LossReason, Moment, Refusal, RequestId, encode_goodbye,
    encode_lost, encode_refusal, encode_reply,
};
use tokio::sync::Notify;
use tracing::{debug, warn};

use super::{
    Observation, Observer,
    access::Peer,
    account::Account,
    audit::AuditLog,
    fleet::Fleet,
    health::Health,
    session::{Endpoint, Needs, Session},
    spin::{Awaited, Spin},
    stores::Attached,
};
use crate::{
    claim::Event,
    settings::Settings,
    store::Message,
    table::{Answer, Client, ConnectionId, Input, Output, StoreId, Table},
    text::{age, escaped},
};

/// File descriptors that clients may not take, so that the stores can always reconnect.
const RESERVED_DESCRIPTORS: u64 = 128;

/// What the table takes operators' orders on. It has no session.
pub const OWN_CONNECTION: ConnectionId = ConnectionId(0);

pub struct Daemon {
    pub me: Weak<Mutex<Self>>,
    pub settings: Settings,
    pub started: Moment,
    pub table: Table,
    pub stores: Vec<Attached>,
    /// By store.
    pub health: Vec<Health>,
    pub observer: Box<dyn Observer>,
    pub audit: Option<AuditLog>,
    pub fleet: Fleet,
    pub sessions: FxHashMap<ConnectionId, Session>,
    accounts: HashMap<u32, Arc<Account>>,
    last_connection: u64,
    dirty: Vec<ConnectionId>,
    /// When the clock task will next tick, and the way to make that sooner.
    pub alarm: Moment,
    pub alarm_moved: Arc<Notify>,
    pub spin: Spin,
    has_asked_store: bool,
    /// The daemon has shut the sockets for reading, so their end no longer means a closed peer.
    draining: bool,
}

impl Daemon {
    pub fn new(
        me: Weak<Mutex<Self>>,
        settings: Settings,
        stores: Vec<Attached>,
        observer: Box<dyn Observer>,
        audit: Option<AuditLog>,
    ) -> Self {
        let scopes = stores.iter().map(|store| (store.name.clone(), store.store.scope));
        let health = stores.iter().map(|it| Health::new(it.name.clone(), it.store.clone()));
        let (mut table, started) =
            (Table::new(settings.lease, settings.limits, scopes.collect()), Moment::now());
        let (connection, client) = (OWN_CONNECTION, Client::default());
        table.handle(started, Input::Introduced { connection, client, wants_tickets: false });
        if audit.is_some() {
            table.start_auditing();
        }
        Self {
            me,
            started,
            table,
            fleet: Fleet::new(&settings),
            audit,
            settings,
            health: health.collect(),
            stores,
            observer,
            sessions: FxHashMap::default(),
            accounts: HashMap::new(),
            last_connection: 0,
            dirty: Vec::new(),
            alarm: Moment::NEVER,
            alarm_moved: Arc::default(),
            spin: Spin::new(),
            has_asked_store: false,
            draining: false,
        }
    }

    /// `None` if the connection is over a limit, and has been told so.
    pub fn open(
        &mut self,
        stream: UnixStream,
        peer: Peer,
    ) -> Option<(ConnectionId, Arc<Endpoint>)> {
        let account = self.accounts.entry(peer.uid).or_default().clone();
        let endpoint = Arc::new(Endpoint { stream, account, changed: Notify::new() });
        let mut session = Session::new(endpoint.clone(), peer);
        if let Err(refusal) = self.has_room_for(&session) {
            debug!(uid = session.peer.uid, "refused a connection: {refusal}");
            session.end(&refusal);
            return None;
        }
        endpoint.account.connections.fetch_add(1, Relaxed);
        self.last_connection += 1;
        let connection = ConnectionId(self.last_connection);
        let client = session.client();
        self.sessions.insert(connection, session);
        self.feed(Input::Introduced { connection, client, wants_tickets: false });
        Some((connection, endpoint))
    }

    fn has_room_for(&self, session: &Session) -> Result<(), Refusal> {
        let (uid, limit) = (session.peer.uid, self.settings.limits.connections_per_user);
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let for_clients = descriptors - RESERVED_DESCRIPTORS.min(descriptors / 2);
        let problem = if session.endpoint.account.connections.load(Relaxed) >= limit {
            format!("user {uid} is at the limit of {limit} connections")
        } else if self.sessions.len() as u64 >= for_clients {
            format!("the daemon is near its limit of {descriptors} open files; raise `ulimit -n`")
        } else {
            return Ok(());
        };
        Err(ErrorKind::Limit.because(problem))
    }

    pub fn needs(&self, connection: ConnectionId) -> Needs {
        self.sessions[&connection].needs()
    }

    /// Ends a connection whose peer may live on. Its keys stay taken.
    pub fn end(&mut self, connection: ConnectionId, why: &Refusal) {
        let Some(session) = self.sessions.get_mut(&connection).filter(|s| !s.is_ended()) else {
            return;
        };
        if why.error != ErrorKind::Cancelled {
            let client = session.client().to_string();
            warn!(client = %escaped(&client), "ended a connection: {}", escaped(&why.message));
        }
        session.end(why);
        self.feed(Input::Detached(connection));
    }

    pub fn close(&mut self, connection: ConnectionId) {
        if self.draining {
            return;
        }
        if let Some(session) = self.sessions.remove(&connection)
            && session.endpoint.account.connections.fetch_sub(1, Relaxed) == 1
        {
            self.accounts.retain(|_, account| account.is_in_use());
        }
        self.feed(Input::Closed(connection));
        self.flush();
    }

    /// Makes clients' writes fail from now on. So each `release` is either read here, or known to
    /// its client as never sent, and its grant can be resumed.
    pub fn stop_reading(&mut self) {
        self.draining = true;
        for session in self.sessions.values() {
            let _ = session.endpoint.stream.shutdown(Shutdown::Read);
        }
    }

    /// Tells clients that a `release` with no reply was not carried out, if that is so.
    pub fn say_goodbye(&mut self) {
        if self.table.owes_replies() {
            return;
        }
        for connection in self.sessions.keys().copied().collect::<Vec<_>>() {
            let _ = self.write(connection, encode_goodbye);
        }
        self.flush();
    }

    pub fn store_event(&mut self, store: StoreId, event: Event) {
        self.health[store.0].note(&event);
        match event {
            Event::Mail(news) => self.take_mail(store, news),
            event => self.feed(Input::Store(store, event)),
        }
    }

    /// Replies wait in their sessions until [`Self::flush`], so that many go in one write.
    pub fn feed(&mut self, input: Input) {
        self.table.handle(Moment::now(), input);
        while let Some(output) = self.table.poll_output() {
            self.carry_out(output);
        }
        if let Some(deadline) = self.table.next_deadline().filter(|&next| next < self.alarm) {
            self.alarm = deadline;
            self.alarm_moved.notify_one();
        }
        self.watch_if_needed();
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Reply { connection, request, answer } => match answer {
                Answer::Granted(granted) => self.reply(connection, request, &granted),
                Answer::Done => self.reply(connection, request, &Done {}),
                Answer::Checked(valid_ms) => self.reply(connection, request, &Checked { valid_ms }),
                Answer::Forced => self.order_done(request),
                Answer::Refused(refusal) => self.refuse(connection, request, &refusal),
            },
            Output::Lost { connection, grant, reason } => {
                let _ = self.write(connection, |out| encode_lost(grant, reason, out));
            }
            Output::Store(store, command) => {
                self.has_asked_store = true;
                self.stores[store.0].send(Message::Command(command));
            }
            Output::Audited(store, key, event) => {
                if let Some(audit) = &self.audit {
                    audit.add(store, key, *event);
                }
            }
            Output::HeldLong { key, client, held } => {
                let (key, client) = (escaped(key.as_str()), client.to_string());
                warn!(%key, client = %escaped(&client), "held for {} and counting", age(held));
            }
            Output::Observed(observation) => {
                if let Observation::Lost { key, client, reason } = &observation
                    && *reason != LossReason::Expired
                {
                    let (key, client) = (escaped(key.as_str()), client.to_string());
                    warn!(%key, client = %escaped(&client), "a grant was lost: {reason}");
                }
                self.observer.observe(&observation);
            }
        }
    }

    pub fn reply(&mut self, connection: ConnectionId, request: RequestId, body: &impl Serialize) {
        if let Err(error) = self.write(connection, |out| encode_reply(request, body, out)) {
            let refusal = ErrorKind::Limit.because(format!("cannot send the reply: {error}"));
            self.refuse(connection, request, &refusal);
        }
    }

    pub fn refuse(&mut self, connection: ConnectionId, request: RequestId, refusal: &Refusal) {
        let _ = self.write(connection, |out| encode_refusal(request, refusal, out));
    }

    fn write(
        &mut self,
        connection: ConnectionId,
        encode: impl FnOnce(&mut BytesMut) -> Result<(), FrameError>,
    ) -> Result<(), FrameError> {
        let Some(session) = self.sessions.get_mut(&connection).filter(|s| !s.is_ended()) else {
            return Ok(());
        };
        if !mem::replace(&mut session.dirty, true) {
            self.dirty.push(connection);
        }
        encode(&mut session.output)
    }

    pub fn flush(&mut self) {
        let asked_store = mem::take(&mut self.has_asked_store).then_some(Awaited::Store);
        if let Some(awaited) = self.dirty.first().map(|_| Awaited::Client).or(asked_store) {
            self.spin.expect(Moment::now(), awaited, self.table.requests_at_stores());
        }
        // Newest first: a grant that was handed off goes out before its release's reply.
        while let Some(connection) = self.dirty.pop() {
            self.flush_session(connection);
        }
    }

    pub fn flush_session(&mut self, connection: ConnectionId) {
        if let Some(session) = self.sessions.get_mut(&connection) {
            session.dirty = false;
            if let Err(why) = session.flush() {
                self.end(connection, &why);
            }
        }
    }
}
