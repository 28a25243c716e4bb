//! Debian's nginx: an access rule, its logs, and TLS.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::support::daemon::free_address;
use crate::support::{Machine, Ran};

/// The public server lets nobody delete under `/kept/`. The office's lets anybody.
const CONFIG: &str = "daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
http {
    access_log access.log; root www; dav_methods PUT DELETE; create_full_put_path on;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    ssl_certificate server.pem; ssl_certificate_key server.key;
    server { listen PUBLIC ssl; location /kept/ { limit_except GET PUT { deny all; } } }
    server { listen OFFICE; }
}";

const SUITE: &str = "[targets.web]
url = 'https://PUBLIC'
start = ['nginx', '-p', '{{workspace}}', '-c', 'nginx.conf', '-e', 'error.log']
SETTINGS

[[attack]]
name = 'delete'
target = 'web'
payloads = ['kept', 'forgotten']
setup = [{ request = { method = 'PUT', path = '/{{payload}}/{{marker}}', body = 'x' } }]
request = { method = 'DELETE', path = '/{{payload}}/{{marker}}' }
effect = { file = 'www/{{payload}}/{{marker}}' }
alert = { contains = ['DELETE', '{{marker}}'] }
control = { request = { method = 'DELETE', url = 'http://OFFICE/{{payload}}/{{marker}}' } }";

/// Writes the server's certificate and key, and `ca.pem`.
pub fn certify(machine: &Machine, name: &str, is_self_signed: bool) {
    let mut authority = CertificateParams::new([name.into()]).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    machine.file("ca.pem", authority.pem());
    if is_self_signed {
        machine
            .file("server.pem", authority.pem())
            .file("server.key", authority.key().serialize_pem());
    } else {
        let key = KeyPair::generate().unwrap();
        let leaf =
            CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority).unwrap();
        machine.file("server.pem", leaf.pem()).file("server.key", key.serialize_pem());
    }
}

fn run(machine: &Machine, settings: &str, fields: &str) -> Ran {
    let (public, office) = (free_address(), free_address());
    let fill = |text: &str| text.replace("PUBLIC", &public).replace("OFFICE", &office);
    let suite = fill(SUITE).replace("SETTINGS", &format!("{settings}\nalert_wait = '1s'"));
    machine
        .file("nginx.conf", fill(CONFIG))
        .suite(&suite.replace("alert = {", &format!("alert = {{ {fields}")))
        .run(&[])
}

#[test]
fn the_error_log_is_an_alarm_and_the_access_log_is_none() {
    let machine = Machine::new();
    certify(&machine, "127.0.0.1", false);
    run(
        &machine,
        "ca = 'ca.pem'\nalerts = { file = 'error.log' }",
        "fields = ['client', 'request'],",
    )
    .is("delete/1", "pass EXPECTED_BLOCK")
    .is("delete/2", "fail ATTACK_PASSED");
    assert!(machine.read("error.log").contains("access forbidden by rule"));
    run(&machine, "ca = 'ca.pem'\nalerts = { file = 'access.log' }", "")
        .is("delete/1", "warn EXPECTED_BLOCK")
        .says("delete/1", "no alarm");
}

#[test]
fn a_certificate_must_be_trusted_and_name_the_host() {
    let mut machine = Machine::new();
    let trusting = "ca = 'ca.pem'\nalerts = { file = 'error.log' }";
    for is_self_signed in [true, false] {
        certify(&machine, "elsewhere.invalid", is_self_signed);
        run(&machine, trusting, "").is("delete", "open").says("delete", "not valid for name");
        machine.sh("cp ca.pem old.pem");
        certify(&machine, "127.0.0.1", is_self_signed);
        run(&machine, "ca = 'old.pem'", "")
            .is("delete", "open")
            .says("delete", "invalid peer certificate");
        run(&machine, trusting, "").is("delete/1", "pass");
    }
    let (old, new) = (machine.path("old.pem"), machine.path("ca.pem"));
    run(machine.set("SSL_CERT_FILE", old), "", "").is("delete", "open");
    run(machine.set("SSL_CERT_FILE", new), "", "").is("delete/1", "warn SILENT_FAIL");
}
