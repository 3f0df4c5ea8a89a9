//! A loopback TCP proxy that breaks on request.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use crate::free_port;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// Holds each chunk back this long, in both directions.
    Delay(Duration),
    /// Holds back only what the server sends.
    DelayReplies(Duration),
    /// Swallows everything. A connection that lost bytes stays silent for good.
    BlackHole,
    /// Commands reach the server, and its replies are swallowed in the same way.
    DropReplies,
    /// Closes every connection, new ones too.
    Refuse,
}

#[derive(Default)]
struct State {
    fault: Fault,
    links: Vec<Arc<[TcpStream; 2]>>,
    stopped: bool,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(server_port: u16) -> Self {
        let proxy = Self { port: free_port(), state: Arc::default() };
        let listener = TcpListener::bind(("127.0.0.1", proxy.port)).unwrap();
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut locked = state.lock().unwrap();
                if locked.stopped {
                    return;
                }
                if locked.fault != Fault::Refuse
                    && let Ok(server) = TcpStream::connect(("127.0.0.1", server_port))
                {
                    let link = Arc::new([client, server]);
                    locked.links.push(link.clone());
                    for replies in [false, true] {
                        let (link, state) = (link.clone(), state.clone());
                        thread::spawn(move || pump(&link, replies, &state));
                    }
                }
            }
        });
        proxy
    }

    pub fn set(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
        if fault == Fault::Refuse {
            self.cut();
        }
    }

    /// Closes the open connections.
    pub fn cut(&self) {
        self.state.lock().unwrap().links.drain(..).for_each(|link| close(&link));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.lock().unwrap().stopped = true;
        self.cut();
        // Wakes the thread in `accept`.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn close(link: &[TcpStream; 2]) {
    for stream in link {
        let _ = stream.shutdown(Shutdown::Both);
    }
}

fn pump(link: &Arc<[TcpStream; 2]>, replies: bool, state: &Mutex<State>) {
    let (mut from, mut to) = (&link[usize::from(replies)], &link[usize::from(!replies)]);
    let _ = to.set_nodelay(true);
    let mut chunk = vec![0; 64 * 1024];
    let mut silent = false;
    while let Ok(length @ 1..) = from.read(&mut chunk) {
        let fault = state.lock().unwrap().fault;
        match fault {
            Fault::Delay(time) => thread::sleep(time),
            Fault::DelayReplies(time) if replies => thread::sleep(time),
            Fault::DropReplies if replies => silent = true,
            Fault::BlackHole => silent = true,
            _ => {}
        }
        if !silent && to.write_all(&chunk[..length]).is_err() {
            break;
        }
    }
    close(link);
    state.lock().unwrap().links.retain(|other| !Arc::ptr_eq(other, link));
}
