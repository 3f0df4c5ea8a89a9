//! Commands out and values in, over TCP or TLS.

use futures_util::{StreamExt, stream, stream::BoxStream};
use redis::{Cmd, FromRedisValue, ServerError, Value, from_redis_value, parse_redis_value_async};
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};

pub struct Connection {
    pub writer: Writer,
    pub reader: Reader,
}

pub struct Writer(Box<dyn AsyncWrite + Send + Unpin>);

pub struct Reader(BoxStream<'static, Result<Value, String>>);

impl Connection {
    pub fn new(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (reader, writer) = io::split(stream);
        let values = stream::unfold((reader, Default::default()), async |mut state| {
            let value = parse_redis_value_async(&mut state.1, &mut state.0).await;
            let value = value.map_err(|error| match error.kind() {
                redis::ErrorKind::Parse => "the answer is not Redis's; check the port".into(),
                _ => format!("the connection ended: {error}"),
            });
            Some((value, state))
        });
        Self { writer: Writer(Box::new(writer)), reader: Reader(values.boxed()) }
    }

    pub async fn call(&mut self, command: &Cmd) -> Result<Value, String> {
        self.writer.send(&command.get_packed_command()).await?;
        self.reader.next().await
    }

    /// As `call`, where an error reply is a failure.
    pub async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, String> {
        match self.call(command).await? {
            Value::ServerError(error) => Err(error_text(&error)),
            value => from_redis_value(value).map_err(|error| error.to_string()),
        }
    }
}

impl Writer {
    pub async fn send(&mut self, bytes: &[u8]) -> Result<(), String> {
        let sent = async {
            self.0.write_all(bytes).await?;
            self.0.flush().await
        };
        sent.await.map_err(|error| format!("the connection ended: {error}"))
    }
}

impl Reader {
    /// Loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Result<Value, String> {
        self.0.next().await.expect("the stream has no end")
    }
}

/// The error as the server wrote it.
pub fn error_text(error: &ServerError) -> String {
    format!("{} {}", error.code(), error.details().unwrap_or_default())
}

/// A field in the reply to `INFO`.
pub fn info_field<'a>(info: &'a Value, name: &str) -> Option<&'a str> {
    let Value::BulkString(text) = info else {
        return None;
    };
    str::from_utf8(text).ok()?.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}
