//! The function `mac_address`.

use crate::{
    plugin::{Attr, Attributes, Diagnostic, Function},
    types::MacAddress,
};

/// A MAC address that is always the same for one text.
///
/// It is locally administered and unicast, so it is no manufacturer's. Its other 46 bits come from the text's SHA-256.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Arguments {
    /// Whatever tells the interface from all others, such as its namespace, VM and name.
    #[attribute(required)]
    text: Attr<String>,
}

impl Function for Arguments {
    type Arguments = Self;
    type Output = MacAddress;

    const NAME: &'static str = "mac_address";

    fn call(arguments: Self) -> Result<MacAddress, Diagnostic> {
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, arguments.text.or_default().as_bytes());
        let mut bytes: [u8; 6] = std::array::from_fn(|index| digest.as_ref()[index]);
        bytes[0] = (bytes[0] & 0xfc) | 0x02;
        // libvirt keeps addresses that start so for the host's side of a tap device, and refuses them for a guest.
        if bytes[0] == 0xfe {
            bytes[0] = 0x02;
        }
        Ok(MacAddress(bytes))
    }
}
