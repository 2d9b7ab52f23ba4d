//! A bad network costs time, and nothing else.

use anyhow::Result;
use slipway_lab::Cli;
use slipway_stand_ins::{Fault, FaultProxy};

use crate::stage::*;

const FAULTS: [Fault; 6] = [
    Fault::Refused(429),
    Fault::Refused(503),
    Fault::Misreported(500),
    Fault::Misreported(504),
    Fault::RequestLost,
    Fault::ReplyLost,
];

#[test]
fn fifty_vms_come_and_go_while_a_fifth_of_all_requests_fail() -> Result<()> {
    let stage = Stage::new(Cli::Tofu)?;
    let (proxy, kubeconfig) = FaultProxy::before(&stage.api)?;
    stage.write_file("kubeconfig", kubeconfig)?;
    let mut random = fastrand::Rng::with_seed(6);
    proxy.inflict(move |_| (random.u8(..5) == 0).then(|| FAULTS[random.usize(..FAULTS.len())]));

    let arguments = r#"count = 50
        name = "vm-${count.index}"
        memory = "1Gi"
        disks = [{ name = "os", size = "1Gi" }]
        cloud_init = { user_data_wo = "secret", user_data_wo_version = 1 }
        timeouts = { create = "4m", delete = "4m" }"#;
    assert!(!converge(&stage, &resource("kubevirt_vm", arguments))?.says("Warning: The cluster"));
    for collection in [VMS, INSTANCES, VOLUMES, CLAIMS, SECRETS] {
        assert_eq!(stage.names(collection)?.len(), 50, "{collection}");
    }
    stage.destroy().succeeds()?;
    let inflicted = proxy.inflicted();
    assert!(inflicted.len() > 200 && FAULTS.iter().all(|fault| inflicted.contains(fault)), "{inflicted:?}");
    stage.assert_clean()
}
