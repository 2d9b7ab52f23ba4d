//! Files and variables on a machine that is in no cluster.

use anyhow::Result;
use slipway_lab::{Cli, Host, HostOptions, Lab, Workspace, hcl};

use crate::scene::PROVIDER;

const AWKWARD: &str = r#"a b "c" 'd' $HOME `id` \n %h é#"#;
const LISTING: &str = "cd /srv && find . -mindepth 1 -printf '%p %u:%g %m\n' | sort && grep -r '' . | sort";

fn write(lab: &Lab, workspace: &Workspace, host: &Host, files: &[(&str, &str)]) -> Result<()> {
    let file = |(label, arguments): &(&str, &str)| {
        let (address, arguments) = (host.address(), arguments.replace("; ", "\n"));
        format!(
            "resource \"slipway_node_file\" \"{label}\" {{\nhost = {{ address = \"{address}\" }}\n{arguments}\n}}\n"
        )
    };
    let files: String = files.iter().map(file).collect();
    workspace.write(&format!("provider \"slipway\" {{\n{}\n}}\n{files}", lab.ssh_hcl()))
}

fn files_are_delivered_mended_and_withdrawn(cli: Cli) -> Result<()> {
    let lab = Lab::new()?;
    let [mut host] = lab.hosts_with(&[HostOptions::new("host").without_kubernetes()])?;
    host.run(
        r#"cd /srv && printf '# theirs\nexport TOKEN=old\nLAST=1\n' >env && chown ops:adm env && chmod 664 env
           echo theirs >taken && chown ops taken && ln -s taken link"#,
    )?;
    let found = host.run(LISTING)?;
    let workspace = lab.workspace(cli, PROVIDER)?;
    let converge = || workspace.apply().succeeds().and_then(|applied| workspace.assert_empty_plan().map(|()| applied));

    let refused = [
        ("file", r#"path = "/srv/taken"; content = "a""#),
        ("line", r#"path = "/srv/env"; variable = "TOKEN"; content = "a""#),
        ("link", r#"path = "/srv/link"; content = "a"; overwrite = true"#),
        ("owner", r#"path = "/srv/new/a"; content = "a"; owner = "nobody-here""#),
    ];
    write(&lab, &workspace, &host, &refused)?;
    let refusal =
        workspace.apply().fails_with("/srv/taken already exists")?.and_says("TOKEN in /srv/env already exists")?;
    refusal.and_says("/srv/link is a symbolic link")?.and_says("invalid user")?;
    assert_eq!(host.run(LISTING)?, found);

    let token = format!(r#"path = "/srv/env"; variable = "TOKEN"; overwrite = true; content = {}"#, hcl(AWKWARD));
    let key = r#"path = "/srv/it's new/deep/key"; owner = "ops"; group = "4"; mode = "640"; content_wo = file("key")"#;
    let files = [
        ("key", key),
        ("token", token.as_str()),
        ("taken", r#"path = "/srv/taken"; overwrite = true; content_wo = uuid(); content_wo_version = 1"#),
        ("many", r#"count = 6; path = "/srv/many"; variable = "V${count.index}"; content_wo = "${count.index}\n""#),
    ];
    write(&lab, &workspace, &host, &files)?;
    workspace.write_file("key", "first-secret\r\n\n")?;
    converge()?;
    let read_key = r#"cat "/srv/it's new/deep/key""#;
    assert_eq!(host.run(&format!("{read_key}; echo end"))?, "first-secret\r\n\nend");
    assert_eq!(host.run("sort /srv/many | xargs")?, "V0=0 V1=1 V2=2 V3=3 V4=4 V5=5");
    let modes = "cd /srv && stat -c '%U:%G %a' */deep/key env taken many | xargs";
    assert_eq!(host.run(modes)?, "ops:adm 640 ops:adm 660 root:root 600 root:root 600");
    assert_eq!(host.run(". /srv/env && printenv TOKEN")?, AWKWARD);
    assert!(!workspace.state()?.to_string().contains("first-secret"));

    // A write-only change and drift show, and what did not change is not written again.
    let untouched = host.run("stat -c %i /srv/taken /srv/env")?;
    workspace.write_file("key", "second-secret")?;
    host.run("sed -i 's/V3=3/V3=edited/' /srv/many && echo OTHER=1 >>/srv/env")?;
    converge()?.and_says("V3 in /srv/many was changed")?.and_says("0 to add, 2 to change")?;
    assert_eq!(host.run(&format!("{read_key}; grep V3 /srv/many"))?, "second-secretV3=3");
    assert_eq!(host.run("stat -c %i /srv/taken /srv/env")?, untouched);
    host.run(
        "cd /srv && rm -r it* && chmod 644 taken && chown ops taken && sed -i -e /OTHER/d -e /TOKEN/s/export// env",
    )?;
    let healed = converge()?.and_says("key was deleted")?.and_says("/srv/taken has the mode 0644")?;
    healed.and_says("/srv/taken has the owner ops")?;
    assert_eq!(host.run(modes)?, "ops:adm 640 ops:adm 660 root:root 600 root:root 600");
    assert_eq!(host.run("systemd-run -qP -p EnvironmentFile=/srv/env printenv TOKEN </dev/null")?, AWKWARD);

    // After the state is lost, nothing is taken, and the error's import id works.
    let (lost, id) = (lab.workspace(cli, PROVIDER)?, format!("{}:/srv/it's new/deep/key", host.address()));
    write(&lab, &lost, &host, &files[..1])?;
    lost.write_file("key", "second-secret")?;
    lost.apply().fails_with(&format!("import it with the id \"{id}\""))?;
    lost.import("slipway_node_file.key", &id).succeeds()?;
    lost.assert_empty_plan()?;

    host.kill()?;
    lost.plan_detailed().exits_with(0)?.and_says("The machine could not be asked")?;
    host.start()?;
    workspace.destroy().succeeds()?;
    assert_eq!(host.run(LISTING)?, found);
    host.run("[[ ! -e /var/lib/slipway-files ]]").map(drop)
}

#[test]
fn files_and_variables_are_delivered_mended_and_withdrawn() -> Result<()> {
    files_are_delivered_mended_and_withdrawn(Cli::Terraform)
}

mod slow {
    use super::*;

    #[test]
    fn the_other_cli_does_the_same() -> Result<()> {
        files_are_delivered_mended_and_withdrawn(Cli::Tofu)
    }
}
