//! Store URLs. No error quotes one: where a URL is malformed, any part of it may be the password.

use std::fmt;

use percent_encoding::percent_decode_str;

use crate::store::StoreError;

pub const SCHEMES: &[&str] =
    &["redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(formatter, "[{host}]:{port}")
        } else {
            write!(formatter, "{host}:{port}")
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deployment {
    Single,
    Sentinel { master: String },
    Cluster,
}

#[derive(Clone, Default)]
pub struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

pub struct RedisUrl {
    pub deployment: Deployment,
    pub tls: bool,
    pub addresses: Vec<Address>,
    pub database: u32,
    pub login: Login,
    pub sentinel_login: Login,
}

impl RedisUrl {
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        let (scheme, rest) =
            url.trim().split_once("://").ok_or_else(|| malformed("lacks `://`"))?;
        let scheme = scheme.to_ascii_lowercase();
        // The last `@`, so that a password works as it is typed, with `@`, `/` or `?` in it.
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if user.split_once('?').is_some_and(|(_, options)| options.contains("password=")) {
            // Or the end of that password would pass for the host, and be logged.
            return Err(wrong("in a URL's options, write `@` as %40"));
        }
        let (username, password) = user.split_once(':').unwrap_or(("", user));
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let mut path = path.split('/').filter(|part| !part.is_empty());

        let (deployment, port) = match scheme.split_once('+') {
            None => (Deployment::Single, 6379),
            Some((_, "cluster")) => (Deployment::Cluster, 6379),
            Some(_) => {
                let master = decode(path.next().unwrap_or_default())?.ok_or_else(|| {
                    wrong("name the master, as in redis+sentinel://host:26379,other:26379/mymaster")
                })?;
                (Deployment::Sentinel { master }, 26379)
            }
        };
        let addresses = hosts.split(',').map(|host| address(host.trim(), port));
        let addresses = addresses.collect::<Result<Vec<_>, _>>()?;
        let database = path.next().map_or(Ok(0), str::parse).ok().filter(|_| path.next().is_none());
        let database = database.ok_or_else(|| malformed("has a database that is not a number"))?;
        match deployment {
            Deployment::Single if addresses.len() > 1 => {
                Err(wrong("several hosts need redis+sentinel:// or redis+cluster://"))
            }
            Deployment::Cluster if database != 0 => Err(wrong("Redis Cluster has only database 0")),
            _ => Ok(Self {
                sentinel_login: sentinel_login(options, &deployment)?,
                deployment,
                tls: scheme.starts_with("rediss"),
                addresses,
                database,
                login: Login { username: decode(username)?, password: decode(password)? },
            }),
        }
    }
}

/// Without the credentials.
impl fmt::Display for RedisUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls { "rediss" } else { "redis" };
        let hosts = self.addresses.iter().map(Address::to_string).collect::<Vec<_>>().join(",");
        match &self.deployment {
            Deployment::Single => write!(formatter, "{scheme}://{hosts}"),
            Deployment::Cluster => write!(formatter, "{scheme}+cluster://{hosts}"),
            Deployment::Sentinel { master } => {
                write!(formatter, "{scheme}+sentinel://{hosts}/{master}")
            }
        }?;
        if self.database != 0 {
            write!(formatter, "/{}", self.database)?;
        }
        Ok(())
    }
}

fn wrong(problem: &str) -> StoreError {
    StoreError(problem.into())
}

fn malformed(problem: &str) -> StoreError {
    StoreError(format!("the URL {problem}; it should look like redis://user:password@host:6379/0"))
}

/// `None` for empty text.
fn decode(text: &str) -> Result<Option<String>, StoreError> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(Some(text.into_owned()).filter(|text| !text.is_empty())),
        Err(_) => Err(wrong("the URL has a `%` escape that is not UTF-8; write `%` itself as %25")),
    }
}

fn address(text: &str, default_port: u16) -> Result<Address, StoreError> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|&port| port != 0)),
        None => (text, Some(default_port)),
    };
    let port = port.ok_or_else(|| malformed("has a port that is not from 1 to 65535"))?;
    let host = match ::url::Host::parse(host).map_err(|_| malformed("lacks a valid host"))? {
        ::url::Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Ok(Address { host, port })
}

fn sentinel_login(options: &str, deployment: &Deployment) -> Result<Login, StoreError> {
    let mut login = Login::default();
    for option in options.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=').filter(|_| matches!(deployment, Deployment::Sentinel { .. })) {
            Some(("sentinel_username", name)) => login.username = decode(name)?,
            Some(("sentinel_password", password)) => login.password = decode(password)?,
            _ => {
                return Err(wrong(
                    "the only URL options are sentinel_username and sentinel_password, \
                     for redis+sentinel://",
                ));
            }
        }
    }
    Ok(login)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_in_full_but_for_its_credentials() {
        for (url, shown) in [
            ("redis://cache", "redis://cache:6379"),
            ("REDISS://me:secret@[::1]/2 ", "rediss://[::1]:6379/2"),
            ("redis+cluster://:secret@a:1, b", "redis+cluster://a:1,b:6379"),
            (
                "rediss+sentinel://a,b:2/main/3?sentinel_password=secret",
                "rediss+sentinel://a:26379,b:2/main/3",
            ),
        ] {
            assert_eq!(RedisUrl::parse(url).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_password_works_escaped_or_as_typed() {
        for user in [":p%40s/s%3F#:", "me:p@s/s?#:", "p@s/s?#%3A"] {
            let url = RedisUrl::parse(&format!("redis://{user}@cache")).unwrap();
            assert_eq!(url.login.password.as_deref(), Some("p@s/s?#:"));
        }
    }

    #[test]
    fn a_bad_url_is_explained_and_never_quoted() {
        for (url, cause) in [
            ("redis:secret", "://"),
            ("redis://me:secret", "port"),
            ("redis://:secret@", "host"),
            ("redis://a/secret", "database"),
            ("redis://a?password=secret", "options"),
            ("redis+sentinel://a/main?sentinel_password=top@secret", "%40"),
            ("redis://:secret%ff@a", "%25"),
            ("redis://:secret@a,b", "several hosts"),
            ("redis+sentinel://:secret@a", "name the master"),
            ("redis+cluster://:secret@a/1", "database 0"),
        ] {
            let StoreError(message) = RedisUrl::parse(url).err().unwrap();
            assert!(message.contains(cause) && !message.contains("secret"), "{url}: {message}");
        }
    }
}
