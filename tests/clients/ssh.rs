use std::{env, fs, net::TcpListener, path::Path, process, time::Duration};

use anyhow::Result;
use futures::future::try_join_all;
use slipway::{
    clients::ssh::{Command, Error, HostKey, PrivateKey, Session, Ssh, Target},
    owner::{random, sha256},
};
use slipway_lab::{Run, wait_until};

use crate::{PATIENCE, assert_says, deadline, is_rerun, rerun, sshd::Sshd};

async fn connect(target: &Target) -> Result<Session, Error> {
    Ssh::default().connect(target, PATIENCE).await
}

async fn say(session: &Session, script: &str) -> Result<String, Error> {
    Ok(session.run(Command::script(script)).await?.text())
}

async fn appears(path: &Path) -> Result<()> {
    let polling = async {
        while !path.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    Ok(deadline().bound("a script to make its file", polling).await?)
}

#[tokio::test]
async fn a_script_gets_its_input_and_gives_its_streams_and_status() -> Result<()> {
    let sshd = Sshd::start("")?;
    let session = connect(&sshd.target("root")).await?;
    let output = session.run(Command::script("#!/bin/sh\ncat; echo oh >&2; exit 3").stdin(b"\0\xff in")).await?;
    assert_eq!((output.status, &*output.stdout, &*output.stderr), (3, &b"\0\xff in"[..], "oh\n"));
    assert_eq!(session.run(Command::script("kill -KILL $$")).await?.status, 137);
    assert_eq!(session.run(Command::script("if (")).await?.status, 2);
    assert_eq!(say(&session, "cat; echo input is empty").await?, "input is empty\n");
    Ok(())
}

#[tokio::test]
async fn arguments_stay_text_under_every_login_shell_and_sudo() -> Result<()> {
    let sshd = Sshd::start("")?;
    fs::write(sshd.path(".bashrc"), "echo welcome; echo grumble >&2")?;
    let args = [
        "",
        "a b",
        "it's",
        "\"$HOME\"",
        "$(echo x)",
        "`echo x`",
        "a\\nb\\",
        "two\nlines\n",
        "!!",
        "*",
        "~",
        "-n",
        "é; %s",
    ];
    for user in ["root", "ops", "csh", "fish"] {
        let script = Command::script("echo \"$(id -u) $LC_ALL $(command -v sshd)\"\nprintf '<%s>' \"$@\"").args(args);
        let output = connect(&sshd.target(user)).await?.run(script).await?;
        assert_eq!(output.text(), format!("0 C /usr/sbin/sshd\n<{}>", args.join("><")), "{user}");
        assert_eq!(output.stderr, "", "{user}");
    }
    Ok(())
}

#[tokio::test]
async fn an_account_that_cannot_run_scripts_as_root_is_told_why() -> Result<()> {
    let sshd = Sshd::start("")?;
    let error = say(&connect(&sshd.target("guest")).await?, "true").await.unwrap_err();
    assert_says(&error, &["a password is required", "guest ALL=(ALL) NOPASSWD: ALL"]);
    let error = say(&connect(&sshd.target("daemon")).await?, "true").await.unwrap_err();
    assert_says(&error, &["runs no commands", "not available"]);

    let lookalike = Command::script("echo 'sudo: a password is required' >&2; exit 1");
    assert_eq!(connect(&sshd.target("ops")).await?.run(lookalike).await?.status, 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_file_streams_up_and_down_at_once() -> Result<()> {
    let sshd = Sshd::start("")?;
    let (sent, content) = (sshd.path("sent"), random::<4099>().repeat(16_000));
    fs::write(&sent, &content)?;
    let target = Target { via: Some(sshd.target("root").into()), ..sshd.target("ops") };
    let session = connect(&target).await?;

    assert_eq!(sha256(session.run(Command::script("cat").stdin_file(&sent)).await?.stdout), sha256(&content));

    let unread = Command::script("echo half; exit 1").stdin_file(&sent);
    assert_eq!(session.run(unread).await?.status, 1);
    Ok(())
}

#[tokio::test]
async fn a_missing_input_file_is_found_before_the_script_runs() -> Result<()> {
    let sshd = Sshd::start("")?;
    let (session, missing) = (connect(&sshd.target("root")).await?, sshd.path("missing"));
    let error = session.run(Command::script("cat >made").stdin_file(&missing)).await.unwrap_err();
    assert_says(&error, &["Could not use the file", "missing"]);
    assert_eq!(say(&session, "test -e made || echo untouched").await?, "untouched\n");
    Ok(())
}

#[tokio::test]
async fn dropping_a_run_closes_its_streams_and_keeps_the_session() -> Result<()> {
    let sshd = Sshd::start("")?;
    let (session, started) = (connect(&sshd.target("root")).await?, sshd.path("started"));
    let script = "trap '' PIPE; touch started; while echo .; do sleep 0.05; done; touch ended";
    tokio::select! {
        output = say(&session, script) => panic!("{output:?}"),
        started = appears(&started) => started?,
    }
    appears(&sshd.path("ended")).await?;
    assert_eq!(say(&session, "echo again").await?, "again\n");
    Ok(())
}

#[tokio::test]
async fn more_commands_than_sshd_allows_take_turns_on_one_connection() -> Result<()> {
    for limit in [10, 1] {
        let sshd = Sshd::start(&format!("MaxSessions {limit}"))?;
        let (ssh, target) = (Ssh::default(), sshd.target("root"));
        let run = async |number: u32| {
            say(&ssh.connect(&target, PATIENCE).await?, &format!("sleep 0.02; printf {number}")).await
        };
        let answers = try_join_all((0..30).map(run)).await?;
        assert_eq!(answers, (0..30).map(|number| number.to_string()).collect::<Vec<_>>());
        assert_eq!(sshd.connections(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn one_bastion_connection_serves_every_node_and_is_reopened() -> Result<()> {
    let (bastion, nodes, ssh) = (Sshd::start("")?, [Sshd::start("")?, Sshd::start("")?], Ssh::default());
    let via = Target { host_key: HostKey::FirstUse, ..bastion.target("guest") };
    let targets = nodes.each_ref().map(|node| Target { via: Some(via.clone().into()), ..node.target("root") });
    for round in 1..=2 {
        let sessions = try_join_all(targets.iter().map(|target| ssh.connect(target, PATIENCE))).await?;
        for (session, node) in sessions.iter().zip(&nodes) {
            assert_eq!(say(session, "pwd").await?.trim(), node.path("x").parent().unwrap().to_str().unwrap());
            assert_eq!(session.jump_host_key(), Some(&bastion.public_key("ed25519")));
        }
        assert_eq!(bastion.connections(), round);
        bastion.cut();
    }
    Ok(())
}

#[tokio::test]
async fn a_forgotten_target_gets_a_new_connection() -> Result<()> {
    let (sshd, ssh) = (Sshd::start("")?, Ssh::default());
    ssh.connect(&sshd.target("root"), PATIENCE).await?;
    ssh.forget(&sshd.target("root"));
    ssh.connect(&sshd.target("root"), PATIENCE).await?;
    assert_eq!(sshd.connections(), 2);
    Ok(())
}

#[tokio::test]
async fn a_connection_that_is_cut_mid_script_is_a_transient_error() -> Result<()> {
    let sshd = Sshd::start("")?;
    let (session, started) = (connect(&sshd.target("root")).await?, sshd.path("started"));
    let (outcome, cut) =
        tokio::join!(say(&session, "touch started; sleep 600"), async { appears(&started).await.map(|()| sshd.cut()) });
    cut?;
    assert!(matches!(outcome, Err(ref error @ Error::Lost { .. }) if error.is_transient()), "{outcome:?}");
    Ok(())
}

#[tokio::test]
async fn a_silent_peer_is_replaced_in_the_pool_and_its_commands_end() -> Result<()> {
    let (sshd, ssh) = (Sshd::start("")?, Ssh::default());
    let stale = ssh.connect(&sshd.target("root"), PATIENCE).await?;
    sshd.freeze();
    assert_eq!(say(&ssh.connect(&sshd.target("root"), PATIENCE).await?, "echo fresh").await?, "fresh\n");

    tokio::time::pause();
    let outcome = tokio::time::timeout(Duration::from_secs(50), say(&stale, "true")).await?;
    assert_says(&outcome.unwrap_err(), &["was lost", "timeout"]);
    Ok(())
}

#[tokio::test]
async fn a_machine_that_is_down_is_transient_and_a_forbidden_tunnel_is_not() -> Result<()> {
    let (open, closed) = (Sshd::start("")?, Sshd::start("AllowTcpForwarding no")?);
    // Bound but not listening, so that no other test can be given the port.
    let reserved = tokio::net::TcpSocket::new_v4()?;
    reserved.bind("127.0.0.1:0".parse()?)?;
    let down = Target { port: reserved.local_addr()?.port(), ..open.target("root") };
    let behind = |bastion: &Sshd| Target { via: Some(bastion.target("root").into()), ..down.clone() };
    for (target, is_transient, says) in [
        (down.clone(), true, "Connection refused"),
        (behind(&open), true, "could not connect to 127.0.0.1"),
        (behind(&closed), false, "AllowTcpForwarding"),
    ] {
        let error = connect(&target).await.unwrap_err();
        assert_says(&error, &[says]);
        assert_eq!(error.is_transient(), is_transient, "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_timeout_names_the_hop_that_was_silent() -> Result<()> {
    let (sshd, mute) = (Sshd::start("")?, TcpListener::bind("127.0.0.1:0")?);
    let bastion = Target { port: mute.local_addr()?.port(), ..sshd.target("gate") };
    let target = Target { via: Some(bastion.clone().into()), ..sshd.target("root") };
    let error = Ssh::default().connect(&target, Duration::from_millis(200)).await.unwrap_err();
    assert!(error.is_transient() && error.to_string().starts_with(&format!("{bastion} did not answer")), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_pinned_key_of_any_type_is_asked_for_and_another_is_refused() -> Result<()> {
    let sshd = Sshd::start("")?;
    let pinning = |key| Target { host_key: HostKey::Pinned(key), ..sshd.target("root") };
    assert_eq!(connect(&pinning(sshd.public_key("ecdsa"))).await?.host_key(), &sshd.public_key("ecdsa"));
    let rsa =
        Sshd::start(&format!("HostKey {}", sshd.keygen("rsa", &["-t", "rsa", "-b", "2048", "-N", ""])?.display()))?;
    connect(&Target { host_key: HostKey::Pinned(sshd.public_key("rsa")), ..rsa.target("root") }).await?;

    let other = PrivateKey::generate().public();
    let error = connect(&pinning(other.clone())).await.unwrap_err();
    assert_says(&error, &[&other.fingerprint(), &sshd.public_key("ed25519").fingerprint()]);
    assert!(!error.is_transient() && !matches!(error, Error::LoginRefused { .. }));
    let listed = process::Command::new("ssh-keygen").arg("-lf").arg(sshd.path("ed25519.pub")).run()?;
    assert_says(&listed, &[&sshd.public_key("ed25519").fingerprint()]);
    Ok(())
}

#[tokio::test]
async fn known_hosts_must_list_the_key_even_if_hashed() -> Result<()> {
    let sshd = Sshd::start("")?;
    let file = sshd.path("known_hosts");
    let target = Target { host_key: HostKey::KnownHosts(vec![file.clone()]), ..sshd.target("root") };
    assert_says(&connect(&target).await.unwrap_err(), &["is not known", "known_hosts"]);

    let key = sshd.public_key("ecdsa");
    fs::write(&file, format!("[127.0.0.1]:{} {key}\n", target.port))?;
    sshd.keygen("known_hosts", &["-H"])?;
    let hashed = fs::read_to_string(&file)?;
    assert!(hashed.starts_with("|1|"));
    assert_eq!(connect(&target).await?.host_key(), &key);

    fs::write(&file, format!("{hashed}@revoked * {key}\n"))?;
    assert_says(&connect(&target).await.unwrap_err(), &["is revoked"]);
    Ok(())
}

#[tokio::test]
async fn keys_log_in_whatever_their_type_and_format() -> Result<()> {
    let sshd = Sshd::start("")?;
    for (kind, bits) in [("rsa", "2048"), ("ecdsa", "256"), ("ecdsa", "384")] {
        let name = format!("{kind}{bits}");
        let file = sshd.keygen(&name, &["-t", kind, "-b", bits, "-N", ""])?;
        sshd.authorize(&sshd.public_key(&name))?;
        for format in ["RFC4716", "PEM", "PKCS8"] {
            sshd.keygen(&name, &["-p", "-m", format, "-P", "", "-N", "passphrase", "-a", "1"])?;
            assert_says(&fs::read_to_string(&file)?.parse::<PrivateKey>().unwrap_err(), &["ssh-agent"]);
            sshd.keygen(&name, &["-p", "-m", format, "-P", "passphrase", "-N", ""])?;
            let key =
                fs::read_to_string(&file)?.parse().map_err(|error| anyhow::anyhow!("{name} as {format}: {error}"))?;
            connect(&Target { keys: vec![key], ..sshd.target("root") }).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_certificate_beside_a_key_file_is_offered() -> Result<()> {
    let sshd = Sshd::start("")?;
    let [authority, key] = ["authority", "user"].map(|name| sshd.keygen(name, &["-t", "ed25519", "-N", ""]).unwrap());
    process::Command::new("ssh-keygen")
        .args(["-I", "me", "-n", "root", "-s"])
        .arg(authority)
        .arg(sshd.path("user.pub"))
        .run()?;
    sshd.authorize(&format!("cert-authority {}", sshd.public_key("authority")))?;
    let session = connect(&Target { keys: Vec::new(), key_files: vec![key], ..sshd.target("root") }).await?;
    assert_eq!(say(&session, "echo in").await?, "in\n");
    Ok(())
}

#[tokio::test]
async fn a_refused_login_lists_what_was_tried() -> Result<()> {
    let sshd = Sshd::start("MaxAuthTries 2")?;
    let keys: Vec<_> = (0..3).map(|_| PrivateKey::generate()).collect();
    let key_files =
        vec![sshd.keygen("locked", &["-t", "ed25519", "-N", "passphrase", "-a", "1"])?, sshd.path("absent")];
    let error = connect(&Target { keys: keys.clone(), key_files, ..sshd.target("root") }).await.unwrap_err();
    assert!(matches!(error, Error::LoginRefused { .. }) && !error.is_transient(), "{error}");
    keys.iter().for_each(|key| assert_says(&error, &[&key.public().fingerprint()]));
    assert_says(&error, &["locked was passed over", "absent does not exist"]);
    Ok(())
}

#[tokio::test]
async fn a_libvirt_uri_uses_the_config_and_a_crowded_agent() -> Result<()> {
    if is_rerun() {
        return log_in_to_kvm1().await;
    }
    let (bastion, sshd) = (Sshd::start("")?, Sshd::start("")?);
    let mut keys: Vec<_> =
        (0..8).map(|n| sshd.keygen(&format!("key{n}"), &["-t", "ed25519", "-N", ""])).collect::<Result<_>>()?;
    keys.push(sshd.keygen("last", &["-t", "rsa", "-b", "2048", "-N", ""])?);
    sshd.authorize(&sshd.public_key("last"))?;
    bastion.authorize(&sshd.public_key("key0"))?;

    let (port, gate) = (sshd.target("").port, bastion.target("").port);
    let config = format!("Host kvm1\n HostName 127.0.0.1\n Port {port}\n ProxyJump guest@127.0.0.1:{gate}\n");
    let known = format!(
        "[127.0.0.1]:{port} {}\n[127.0.0.1]:{gate} {}\n",
        sshd.public_key("ecdsa"),
        bastion.public_key("ed25519")
    );
    fs::create_dir(sshd.path(".ssh"))?;
    fs::write(sshd.path(".ssh/config"), config)?;
    fs::write(sshd.path(".ssh/known_hosts"), known)?;

    let socket = sshd.path("agent");
    let mut agent =
        process::Command::new("ssh-agent").arg("-Da").arg(&socket).stdout(process::Stdio::null()).spawn()?;
    let add = || process::Command::new("ssh-add").args(&keys).env("SSH_AUTH_SOCK", &socket).run();
    let outcome = wait_until("the agent", PATIENCE, add).and_then(|_| {
        rerun(
            "ssh::a_libvirt_uri_uses_the_config_and_a_crowded_agent",
            &[("HOME", &sshd.path("")), ("SSH_AUTH_SOCK", &socket)],
        )
    });
    agent.kill()?;
    agent.wait()?;
    outcome?;
    // sshd hangs up after six keys.
    assert_eq!((bastion.connections(), sshd.connections()), (1, 2));
    Ok(())
}

async fn log_in_to_kvm1() -> Result<()> {
    let target = Target::from_libvirt_uri("qemu+ssh://root@kvm1/system")?.unwrap();
    assert_eq!(say(&connect(&target).await?, "echo $HOME/").await?.trim(), env::var("HOME")?);
    Ok(())
}
