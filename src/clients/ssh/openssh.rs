//! Works out the login that libvirt's `ssh` would use, from a URI and OpenSSH's own files.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use ssh2_config::{HostParams, ParseRule, SshConfig};
use url::Url;

use super::{Error, HostKey, Target, known_hosts};
use crate::types::plain_text;

const DEFAULT_IDENTITIES: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];
const MOST_JUMPS: usize = 8;

impl Target {
    /// The login behind a `qemu+ssh`, `qemu+libssh` or `qemu+libssh2` URI, or nothing for any other transport.
    /// It follows `~/.ssh/config`, apart from its `Match` blocks.
    pub fn from_libvirt_uri(uri: &str) -> Result<Option<Self>, Error> {
        let home = std::env::home_dir().unwrap_or_default();
        // The static executable knows only the accounts in /etc/passwd, and not those of a directory.
        from_uri(uri, &home, whoami::username().ok().or_else(|| std::env::var("USER").ok()))
    }
}

fn from_uri(uri: &str, home: &Path, local_user: Option<String>) -> Result<Option<Target>, Error> {
    let transport =
        uri.split_once(':').and_then(|(scheme, _)| scheme.split_once('+')).map(|(_, name)| name.to_lowercase());
    let (config, default_user) = match transport.as_deref() {
        Some("ssh") => (read_config(home)?, local_user),
        Some("libssh") => (read_config(home)?, Some("root".into())),
        Some("libssh2") => (SshConfig::default(), Some("root".into())),
        _ => return Ok(None),
    };
    let uri = Url::parse(uri.trim()).map_err(|cause| Error::Settings(format!("The URI is malformed: {cause}.")))?;
    let settings = Settings { config, home, default_user };

    let mut target = settings.resolve(&uri, &[], 0)?;
    let parameter =
        |name: &str| uri.query_pairs().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    if let Some(file) = parameter("keyfile") {
        target.key_files.insert(0, settings.path(&file, &target));
    }
    if let Some(file) = parameter("known_hosts") {
        target.host_key = HostKey::KnownHosts(vec![settings.path(&file, &target)]);
    }
    match (parameter("no_verify").as_deref(), parameter("known_hosts_verify").as_deref()) {
        (Some("1"), _) | (_, Some("ignore")) => target.host_key = HostKey::FirstUse,
        (_, Some("auto")) => accept_if_new(&mut target),
        _ => {}
    }
    Ok(Some(target))
}

fn read_config(home: &Path) -> Result<SshConfig, Error> {
    let path = home.join(".ssh/config");
    let unusable = |cause: &dyn std::fmt::Display| Error::Settings(format!("{}: {cause}", path.display()));
    let text = match std::fs::read(&path) {
        Ok(bytes) => plain_text(&String::from_utf8_lossy(&bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        Err(error) => return Err(unusable(&error)),
    };
    // The parser does not know `Match`, and would give such a block's settings to the `Host` above it.
    let as_host = |line| match str::to_lowercase(line).split_whitespace().collect::<Vec<_>>()[..] {
        ["match", "all"] => "Host *",
        ["match", ..] => "Host !*",
        _ => line,
    };
    let text = text.lines().map(as_host).collect::<Vec<_>>().join("\n");
    let rules = ParseRule::ALLOW_UNKNOWN_FIELDS | ParseRule::ALLOW_UNSUPPORTED_FIELDS;
    SshConfig::default().home_dir(home).parse(&mut text.as_bytes(), rules).map_err(|error| unusable(&error))
}

struct Settings<'a> {
    config: SshConfig,
    home: &'a Path,
    default_user: Option<String>,
}

impl Settings<'_> {
    /// The login for the user, host and port in `address`, reached through `jumps` or else its own `ProxyJump`.
    fn resolve(&self, address: &Url, jumps: &[String], depth: usize) -> Result<Target, Error> {
        let alias = address.host_str().unwrap_or("localhost").trim_matches(['[', ']']);
        let params = self.config.query(alias);
        let named_user = Some(percent_decode_str(address.username()).decode_utf8_lossy().into_owned());
        let user = named_user.filter(|user| !user.is_empty()).or(params.user.clone()).or(self.default_user.clone());
        let mut target = Target {
            host: params.host_name.as_ref().map_or(alias.to_owned(), |name| name.replace("%h", alias)),
            port: address.port().or(params.port).unwrap_or(22),
            user: user
                .ok_or_else(|| Error::Settings(format!("Name the user, as in qemu+ssh://root@{alias}/system.")))?,
            keys: Vec::new(),
            key_files: Vec::new(),
            agent: word(&params, "identityagent").as_deref() != Some("none"),
            host_key: HostKey::FirstUse,
            via: self.bastion(alias, &params, jumps, depth)?.map(Box::new),
        };
        target.key_files = match &params.identity_file {
            Some(files) => files.iter().map(|file| self.path(&file.to_string_lossy(), &target)).collect(),
            None => {
                DEFAULT_IDENTITIES.iter().map(|file| self.path(file, &target)).filter(|file| file.exists()).collect()
            }
        };
        target.host_key = self.host_key(&params, &target);
        match word(&params, "stricthostkeychecking").as_deref() {
            Some("no" | "off") => target.host_key = HostKey::FirstUse,
            Some("accept-new") => accept_if_new(&mut target),
            _ => {}
        }
        Ok(target)
    }

    fn bastion(
        &self,
        alias: &str,
        params: &HostParams,
        jumps: &[String],
        depth: usize,
    ) -> Result<Option<Target>, Error> {
        let jumps = if jumps.is_empty() { params.proxy_jump.as_deref().unwrap_or_default() } else { jumps };
        let Some((last, earlier)) = jumps.split_last().filter(|(last, _)| !last.eq_ignore_ascii_case("none")) else {
            return match word(params, "proxycommand").as_deref() {
                None | Some("none") => Ok(None),
                Some(_) => Err(Error::Settings(format!(
                    "~/.ssh/config reaches {alias} by a ProxyCommand. Use ProxyJump instead."
                ))),
            };
        };
        if depth == MOST_JUMPS {
            return Err(Error::Settings(format!("The ProxyJump of {alias} in ~/.ssh/config leads in a circle.")));
        }
        let address = Url::parse(&format!("ssh://{}", last.trim().trim_start_matches("ssh://"))).map_err(|cause| {
            Error::Settings(format!("The ProxyJump of {alias} in ~/.ssh/config is malformed: {cause}."))
        })?;
        self.resolve(&address, earlier, depth + 1).map(Some)
    }

    fn host_key(&self, params: &HostParams, target: &Target) -> HostKey {
        let listed = |name: &str, default: &str| match params.unsupported_fields.get(name) {
            Some(files) => files.iter().map(|file| self.path(file, target)).collect(),
            None => vec![self.path(default, target)],
        };
        let files = [
            listed("userknownhostsfile", "~/.ssh/known_hosts"),
            listed("globalknownhostsfile", "/etc/ssh/ssh_known_hosts"),
        ]
        .concat();
        let aliased = word(params, "hostkeyalias").and_then(|alias| {
            let known = known_hosts::look_up(&files, &alias, 22);
            known.trusted.into_iter().find(|key| !known.revoked.contains(key))
        });
        aliased.map_or(HostKey::KnownHosts(files), HostKey::Pinned)
    }

    /// Expands `~` and the tokens that are usual in file names.
    fn path(&self, text: &str, target: &Target) -> PathBuf {
        let text = text
            .replace("%d", "~")
            .replace("%h", &target.host)
            .replace("%r", &target.user)
            .replace("%p", &target.port.to_string());
        text.strip_prefix("~/").map_or_else(|| PathBuf::from(&text), |rest| self.home.join(rest))
    }
}

/// The first word of a setting that the parser has no field for, in lower case.
fn word(params: &HostParams, name: &str) -> Option<String> {
    Some(params.unsupported_fields.get(name)?.first()?.to_lowercase())
}

fn accept_if_new(target: &mut Target) {
    if let HostKey::KnownHosts(files) = &target.host_key
        && known_hosts::look_up(files, &target.host, target.port).trusted.is_empty()
    {
        target.host_key = HostKey::FirstUse;
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::clients::ssh::PrivateKey;

    fn home(files: &[(&str, &str)]) -> TempDir {
        let home = TempDir::new().unwrap();
        std::fs::create_dir(home.path().join(".ssh")).unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(home.path().join(".ssh").join(name), text).unwrap());
        home
    }

    fn login(uri: &str, home: &TempDir) -> Result<Target, Error> {
        from_uri(uri, home.path(), Some("me".into())).map(Option::unwrap)
    }

    #[test]
    fn other_transports_have_no_login() {
        for uri in ["qemu:///system", "qemu+unix:///system?socket=/run/a+ssh:b", "qemu+tls://kvm1/system", ""] {
            assert_eq!(from_uri(uri, Path::new("/nonexistent"), None).unwrap(), None);
        }
    }

    #[test]
    fn a_bare_uri_uses_the_defaults_of_ssh() {
        let home = home(&[("id_rsa", "")]);
        let target = login("qemu+ssh://kvm1/system", &home).unwrap();
        assert_eq!(target.to_string(), "me@kvm1");
        assert_eq!((target.agent, target.key_files), (true, vec![home.path().join(".ssh/id_rsa")]));
        let files = vec![home.path().join(".ssh/known_hosts"), "/etc/ssh/ssh_known_hosts".into()];
        assert_eq!(target.host_key, HostKey::KnownHosts(files));
    }

    #[test]
    fn the_uri_overrides_the_config() {
        let home = home(&[("config", "Host *\n  User ops\n  Port 2200\n  IdentityFile /keys/config\n")]);
        let target =
            login("qemu+ssh://a%40corp@[2001:db8::1]:2222/system?keyfile=/keys/my%20key&no_verify=1", &home).unwrap();
        assert_eq!(target.to_string(), "a@corp@[2001:db8::1]:2222");
        assert_eq!(target.key_files, [Path::new("/keys/my key"), Path::new("/keys/config")]);
        assert_eq!(target.host_key, HostKey::FirstUse);
    }

    #[test]
    fn aliases_includes_and_chains_of_jumps_are_followed() {
        let config = "Include gates\r\nHost kvm?\r\n  HostName %h.lab\r\n  ProxyJump outer,ops@inner:2022\r\n  \
                      IdentityFile ~/.ssh/%h\r\n  UserKnownHostsFile ~/.ssh/lab\r\n\
                      Match host other\r\n  Port 1\r\nMatch all\r\n  User all\r\n";
        let home =
            home(&[("config", config), ("gates", "Host outer\n  HostName 192.0.2.1\n  StrictHostKeyChecking no\n")]);
        let target = login("qemu+ssh://kvm1/system", &home).unwrap();
        assert_eq!(target.to_string(), "all@kvm1.lab via ops@inner:2022 via all@192.0.2.1");
        assert_eq!(target.key_files, [home.path().join(".ssh/kvm1.lab")]);
        assert!(matches!(&target.host_key, HostKey::KnownHosts(files) if files[0] == home.path().join(".ssh/lab")));
        assert_eq!(target.via.unwrap().via.unwrap().host_key, HostKey::FirstUse);
    }

    #[test]
    fn accept_new_still_checks_a_machine_that_is_known() {
        let key = PrivateKey::generate().public();
        let config = "Host aliased\n  HostKeyAlias old\nHost *\n  StrictHostKeyChecking accept-new\n";
        let home = home(&[("config", config), ("known_hosts", &format!("old {key}\n"))]);
        assert_eq!(login("qemu+ssh://new/system", &home).unwrap().host_key, HostKey::FirstUse);
        assert!(matches!(login("qemu+ssh://old/system", &home).unwrap().host_key, HostKey::KnownHosts(_)));
        assert_eq!(login("qemu+ssh://aliased/system", &home).unwrap().host_key, HostKey::Pinned(key));
    }

    #[test]
    fn routes_that_cannot_be_followed_are_named() {
        let home =
            home(&[("config", "Host a\n  ProxyJump b\nHost b\n  ProxyJump a\nHost c\n  ProxyCommand nc %h %p\n")]);
        assert!(login("qemu+ssh://a/system", &home).unwrap_err().to_string().contains("leads in a circle"));
        assert!(login("qemu+ssh://c/system", &home).unwrap_err().to_string().contains("Use ProxyJump"));
    }
}
