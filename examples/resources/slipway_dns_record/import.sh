# ZONE/NAME/TYPE, where ZONE is the zone's name or id.
terraform import slipway_dns_record.apps 'example.com/*.apps.demo.example.com/A'
