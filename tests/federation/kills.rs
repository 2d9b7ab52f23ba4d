//! A join or a leave that is killed after any of its writes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use slipway_lab::{Cli, wait_until};
use slipway_stand_ins::{Fault, FaultProxy, Karmada};

use crate::fleet::{Cluster, Fleet, LONG, federation, member};

struct Rig {
    fleet: Fleet,
    proxies: Vec<FaultProxy>,
}

impl Rig {
    fn new(clusters: &[(&str, &Cluster)]) -> Result<Self> {
        let (fleet, mut proxies) = (Fleet::new(Cli::Tofu, clusters)?, Vec::new());
        for (name, cluster) in clusters {
            let (proxy, kubeconfig) = FaultProxy::before(&cluster.api)?;
            fleet.write_file(name, kubeconfig)?;
            proxies.push(proxy);
        }
        Ok(Self { fleet, proxies })
    }

    /// Applies, and kills the run once a server has done its write with this number. Gives false if it had fewer.
    fn kill_after(&self, number: usize) -> Result<bool> {
        let writes = Arc::new(AtomicUsize::new(0));
        for proxy in &self.proxies {
            let writes = writes.clone();
            proxy.inflict(move |request| {
                (request.method() != "GET" && writes.fetch_add(1, Ordering::SeqCst) + 1 == number)
                    .then_some(Fault::Stalled)
            });
        }
        let mut running = self.fleet.spawn_apply()?;
        let is_stalled = wait_until("the write or the end", LONG, || {
            let is_stalled = self.proxies.iter().any(|proxy| !proxy.inflicted().is_empty());
            ensure!(is_stalled || running.wait_for("Apply complete", Duration::ZERO).is_ok(), "neither came");
            Ok(is_stalled)
        })?;
        drop(if is_stalled { running.kill()? } else { running.finish(LONG)? });
        self.proxies.iter().for_each(|proxy| proxy.inflict(|_| None));
        Ok(is_stalled)
    }

    /// Kills a join after each of these writes, and the leave that follows likewise, until a join has fewer. Gives for
    /// each whether the next apply asked for an import.
    fn try_writes(
        &self,
        numbers: impl IntoIterator<Item = usize>,
        it: &str,
        clusters: &[&Cluster],
    ) -> Result<Vec<bool>> {
        let (fleet, joining) = (&self.fleet, &member("edge", "host", "forward_dns = true"));
        let corefile = ". {\n    reload\n}\n";
        clusters[0].set_corefile(corefile)?;
        fleet.configure(&[it])?.apply().succeeds()?;
        let inventory = || clusters.iter().map(|cluster| cluster.inventory()).collect::<Result<Vec<_>>>();
        let (before, mut imports) = (inventory()?, Vec::new());
        for number in numbers {
            fleet.configure(&[it, joining])?;
            if !self.kill_after(number)? {
                break;
            }
            let resumed = fleet.apply();
            imports.push(resumed.says("\"fleet/edge\""));
            if imports.ends_with(&[true]) {
                fleet.import("slipway_federation_member.edge", "fleet/edge").succeeds()?;
                fleet.apply().succeeds()?;
            } else {
                resumed.succeeds()?;
            }
            fleet.assert_empty_plan()?;

            fleet.configure(&[it])?;
            if self.kill_after(number)? {
                fleet.apply().succeeds()?;
            }
            assert_eq!((inventory()?, clusters[0].corefile()?.as_str()), (before.clone(), corefile), "write {number}");
        }
        Ok(imports)
    }
}

const WITHOUT_PODS: &str = "wait = false\ndns = { addresses = [\"192.0.2.1\"] }";

fn alone(numbers: impl IntoIterator<Item = usize>) -> Result<Vec<bool>> {
    let host = Cluster::running(&["serviceaccount-token"])?;
    Rig::new(&[("host", &host)])?.try_writes(numbers, &federation(WITHOUT_PODS), &[&host])
}

#[test]
fn a_join_or_leave_killed_early_or_late_is_finished_by_the_next_apply() -> Result<()> {
    assert_eq!(alone([1, 6, 10])?, [false; 3]);
    Ok(())
}

mod slow {
    use super::*;

    /// After its last write a join is complete, and cannot be told from one that another state holds.
    fn assert_only_the_last_needs_an_import(imports: &[bool], at_least: usize) {
        assert!(imports.len() >= at_least, "{imports:?}");
        assert_eq!(imports.iter().position(|is_asked| *is_asked), Some(imports.len() - 1));
    }

    #[test]
    fn so_is_one_killed_after_any_write() -> Result<()> {
        alone(1..).map(|imports| assert_only_the_last_needs_an_import(&imports, 10))
    }

    #[test]
    fn so_is_one_with_karmada() -> Result<()> {
        let (host, plane) = (Cluster::running(&["serviceaccount-token"])?, Cluster::running(Karmada::CONTROLLERS)?);
        let _karmada = Karmada::start(&plane.api)?;
        for cluster in [&host, &plane] {
            cluster.kubectl("create namespace karmada-cluster")?;
        }
        let it = federation(&format!("{WITHOUT_PODS}\nkarmada = {{ kubernetes = {{ config_path = \"plane\" }} }}"));
        let imports = Rig::new(&[("host", &host), ("plane", &plane)])?.try_writes(1.., &it, &[&host, &plane])?;
        assert_only_the_last_needs_an_import(&imports, 20);
        Ok(())
    }
}
