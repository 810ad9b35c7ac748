"""TLS for a scheduler that we start. test_queues.py runs one."""

import ssl

import pytest
from distributed import Security

from wtsne_dask.cli.tls import SchedulerSecurity


@pytest.mark.skipif(ssl.OPENSSL_VERSION_INFO < (3,), reason="needs OpenSSL 3")
def test_a_connection_may_end_abruptly_but_certificates_are_still_required():
    made = Security.temporary()
    ours = SchedulerSecurity(
        tls_ca_file=made.tls_ca_file,
        tls_scheduler_cert=made.tls_scheduler_cert,
        tls_scheduler_key=made.tls_scheduler_key,
    )
    for arguments in (ours.get_listen_args("scheduler"), ours.get_connection_args("scheduler")):
        assert arguments["ssl_context"].options & ssl.OP_IGNORE_UNEXPECTED_EOF
        assert arguments["ssl_context"].verify_mode == ssl.CERT_REQUIRED
