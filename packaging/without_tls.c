/*
 * Takes the place of GnuTLS in the static program. Debian's libmicrohttpd.a refers to GnuTLS, which
 * cannot be linked statically there, for want of libp11-kit.a. stackpmp serves no TLS, and then
 * libmicrohttpd calls only these two. static.mk binds all the others to abort().
 */
int gnutls_global_init(void);
void gnutls_global_deinit(void);

int gnutls_global_init(void)
{
	return 0;
}

void gnutls_global_deinit(void)
{
}
