//! `scheme://user:password@host:port,host:port/root`, and the files that go with it.

use std::{fmt, fs, path::PathBuf};

use percent_encoding::percent_decode_str;

use crate::store::{StoreConfig, StoreError};

pub struct Dialect {
    pub name: &'static str,
    /// With an `s` after it, it means TLS.
    pub scheme: &'static str,
    pub default_port: u16,
}

/// PEM text.
#[derive(Clone)]
#[cfg_attr(not(feature = "etcd"), expect(dead_code))]
pub struct Tls {
    pub ca: String,
    /// A certificate and its key.
    pub identity: Option<(String, String)>,
}

#[derive(Clone)]
pub struct Address {
    scheme: String,
    /// Each is `host:port`.
    pub endpoints: Vec<String>,
    /// Empty, or starts with a slash and does not end with one.
    pub root: String,
    /// A user name and its password.
    pub login: Option<(String, String)>,
    pub tls: Option<Tls>,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}{}", self.scheme, self.endpoints.join(","), self.root)
    }
}

impl Address {
    /// No error quotes the URL: when it is malformed, any part of it may be the password.
    pub fn parse(config: &StoreConfig, dialect: &Dialect) -> Result<Self, StoreError> {
        let Dialect { name, scheme: plain, default_port: port } = dialect;
        let malformed = |fault: &str| {
            StoreError(format!(
                "the {name} URL {fault}; it should look like {plain}://a:{port},b:{port}/root"
            ))
        };
        let (scheme, rest) =
            config.url.trim().split_once("://").ok_or_else(|| malformed("lacks the //"))?;
        let (user_info, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if rest.contains("://") || user_info.contains("://") {
            return Err(malformed("has more than one scheme"));
        }
        // An `@` in an option would make the end of a password pass for the host.
        if rest.contains(['?', '#']) || user_info.contains("password=") {
            return Err(malformed("takes no options"));
        }
        let (hosts, root) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let endpoints = hosts.split(',').map(|host| endpoint(host.trim(), *port));
        let endpoints =
            endpoints.collect::<Option<_>>().ok_or_else(|| malformed("has a bad host or port"))?;
        let decode = |text| match percent_decode_str(text).decode_utf8() {
            Ok(decoded) => Ok(Some(decoded.into_owned()).filter(|text| !text.is_empty())),
            Err(_) => Err(malformed("has a % escape that is not UTF-8")),
        };
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        let user = config.username.clone().or(decode(user)?);
        let login = match (user, config.read_password()?.or(decode(password)?)) {
            (None, None) => None,
            (Some(user), Some(password)) => Some((user, password)),
            _ => return Err(StoreError(format!("{name} needs both a user name and a password"))),
        };
        if config.wait_replicas > 0 {
            return Err(StoreError(format!(
                "wait_replicas is for Redis; {name} always waits for a majority"
            )));
        }
        let root = decode(root)?.unwrap_or_default().trim_end_matches('/').to_owned();
        let scheme = scheme.to_ascii_lowercase();
        Ok(Self { tls: tls(config, scheme != *plain, plain)?, scheme, endpoints, root, login })
    }
}

fn endpoint(text: &str, default_port: u16) -> Option<String> {
    let url = url::Url::parse(&format!("tcp://{text}")).ok()?;
    let (host, port) = (url.host_str()?, url.port().unwrap_or(default_port));
    (port != 0).then(|| format!("{host}:{port}"))
}

fn tls(config: &StoreConfig, wanted: bool, plain: &str) -> Result<Option<Tls>, StoreError> {
    let read = |path: &Option<PathBuf>| {
        let text = path.as_ref().map(|path| {
            fs::read_to_string(path)
                .map_err(|error| StoreError(format!("cannot read {}: {error}", path.display())))
        });
        text.transpose()
    };
    let identity = match (read(&config.cert_file)?, read(&config.key_file)?) {
        (None, None) => None,
        (Some(cert), Some(key)) => Some((cert, key)),
        _ => return Err(StoreError("cert_file and key_file go together".into())),
    };
    match (wanted, read(&config.ca_file)?) {
        (true, Some(ca)) => Ok(Some(Tls { ca, identity })),
        (true, None) => Err(StoreError(format!(
            "{plain}s:// needs ca_file, the certificate that signed those of the servers"
        ))),
        (false, None) if identity.is_none() => Ok(None),
        (false, _) => Err(StoreError(format!(
            "certificates are set, but {plain}:// does not use TLS; write {plain}s://"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, StoreError> {
        let dialect = Dialect { name: "ZooKeeper", scheme: "zk", default_port: 2181 };
        Address::parse(&StoreConfig::new(url), &dialect)
    }

    #[test]
    fn urls_are_read_as_people_type_them() {
        for (typed, meant) in [
            ("zk://a", "zk://a:2181"),
            ("ZK://a:1, b ,[::1]:3/", "zk://a:1,b:2181,[::1]:3"),
            ("zk://app:p@ss/w,rd@a/my/locks/\n", "zk://a:2181/my/locks"),
        ] {
            assert_eq!(parse(typed).unwrap().to_string(), meant);
        }
        let login = parse("zk://app:p@s:s%2F@a").unwrap().login;
        assert_eq!(login, Some(("app".into(), "p@s:s/".into())));
    }

    #[test]
    fn a_wrong_url_is_refused_with_its_fault() {
        for (typed, fault) in [
            ("zk:a", "lacks the //"),
            ("zk://", "bad host or port"),
            ("zk://a,,b", "bad host or port"),
            ("zk://a:70000", "bad host or port"),
            ("zk://a:1,zk://b:1", "more than one scheme"),
            ("zk://a/root?timeout=1", "no options"),
            ("zk://app@a", "both a user name and a password"),
            ("zks://a", "needs ca_file"),
        ] {
            let error = parse(typed).err().unwrap().0;
            assert!(error.contains(fault), "{typed}: {error}");
        }
    }
}
