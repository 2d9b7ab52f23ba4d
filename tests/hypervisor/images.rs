//! Base images arrive whole, once, and only if they can be used.

use std::{fs, process::Command};

use anyhow::Result;
use slipway::clients::libvirt::Libvirt;
use slipway_lab::Run;
use tokio::{
    io::copy_bidirectional,
    net::{UnixListener, UnixStream},
    task::JoinSet,
};

use crate::rig::{Rig, assert_has, companion, image_at, mebibytes, message, soon, vm};

#[tokio::test]
async fn an_image_is_uploaded_once_unless_its_upload_was_cut() -> Result<()> {
    let rig = Rig::new()?;
    rig.site.ensure(&soon()).await?;
    let image = rig.image(7)?;
    let base = rig.site.base_image(&image, None, &soon()).await?;
    let file = rig.hypervisor.path(rig.volume("*base-*.img")?);
    let is_whole = || fs::read(&file).is_ok_and(|content| content == [7; 1 << 20]);
    assert!(is_whole());

    fs::write(&file, [7; 512])?;
    assert_eq!(rig.site.base_image(&image, None, &soon()).await?, base);
    assert!(!is_whole(), "an image with a receipt was uploaded again");

    fs::remove_file(rig.hypervisor.path(rig.volume("*.uploaded")?))?;
    rig.site.base_image(&image, None, &soon()).await?;
    assert!(is_whole());

    fs::remove_file(&file)?;
    rig.site.base_image(&image, None, &soon()).await?;
    assert!(is_whole());
    Ok(())
}

#[tokio::test]
async fn uploads_keep_off_the_connection_of_other_calls_and_reuse_their_own() -> Result<()> {
    let mut rig = Rig::new()?;
    let (socket, daemon) = (rig.lab.dir().join("relay"), rig.hypervisor.path("/run/libvirt/libvirt-sock"));
    let (relay, mut connections) = (UnixListener::bind(&socket)?, JoinSet::new());
    rig.site.libvirt =
        Libvirt::with_companion(&format!("qemu+unix:///system?socket={}", socket.display()), companion());

    let relaying = async {
        loop {
            let (mut near, mut far) = (relay.accept().await?.0, UnixStream::connect(&daemon).await?);
            connections.spawn(async move { copy_bidirectional(&mut near, &mut far).await });
        }
    };
    let uploading = async {
        rig.prepare().await?;
        anyhow::Ok(rig.site.base_image(&rig.image(1)?, None, &soon()).await?)
    };
    tokio::select! { done = relaying => done, done = uploading => done }?;
    assert_eq!(connections.len(), 2);
    Ok(())
}

#[tokio::test]
async fn an_image_that_cannot_be_used_is_refused_before_it_is_uploaded() -> Result<()> {
    let rig = Rig::new()?;
    rig.site.ensure(&soon()).await?;
    let qemu_img =
        |arguments: &str| Command::new("qemu-img").args(arguments.split(' ')).current_dir(rig.lab.dir()).run();
    qemu_img("create -f qcow2 large.qcow2 1G")?;
    qemu_img("create -f qcow2 -b large.qcow2 -F qcow2 overlay.qcow2")?;
    qemu_img("create -f vmdk other.vmdk 1M")?;
    let upload = async |name: &str| {
        Ok::<_, anyhow::Error>(rig.site.base_image(&image_at(&rig.lab.dir().join(name))?, None, &soon()).await?)
    };

    assert_has(&message(upload("overlay.qcow2").await), "has a backing file");
    assert_has(&message(upload("other.vmdk").await), "It is a VMDK image");
    assert_has(&message(upload("absent.qcow2").await), "absent.qcow2");
    let wrong = "0".repeat(64).parse()?;
    assert_has(&message(rig.site.base_image(&rig.image(7)?, Some(&wrong), &soon()).await), "wrong checksum");
    assert_eq!(rig.volume("*.*")?, rig.volume("*mark.json")?);

    let large = upload("large.qcow2").await?;
    assert_eq!(large.size(), mebibytes(1024));
    assert_has(&message(rig.site.create(&vm(10), &large, &soon()).await), "The disk is 8Mi, and the image needs 1Gi.");
    rig.destroy_leaves_nothing().await
}
