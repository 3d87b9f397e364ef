#include "net/tls_filter.h"

#include <gtest/gtest.h>
#include <openssl/ssl.h>

#include "base/error.h"
#include "tests/unit/net/self_signed.h"

namespace millrace::net {
namespace {

using testing::Drain;
using testing::SelfSigned;

class TlsFilterTest : public ::testing::Test {
 protected:
  TlsFilterTest() {
    SSL_set_bio(client_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(client_.get());
  }

  // Carries what each side has to send, the client's a byte at a time. Gives the server's text.
  std::string Exchange() {
    std::string text;
    for (const char byte : Drain(SSL_get_wbio(client_.get()))) text += server_.Open({&byte, 1});
    const std::string output = server_.TakeOutput();
    BIO_write(SSL_get_rbio(client_.get()), output.data(), static_cast<int>(output.size()));
    return text;
  }

  void Shake() {
    for (int round = 0; round < 3; ++round) {
      SSL_do_handshake(client_.get());
      Exchange();
    }
  }

  std::shared_ptr<SSL_CTX> context_{SSL_CTX_new(TLS_client_method()), &SSL_CTX_free};
  std::shared_ptr<SSL> client_{SSL_new(context_.get()), &SSL_free};
  TlsFilter server_{TlsContext(SelfSigned())};
};

TEST_F(TlsFilterTest, CarriesTextBothWays) {
  EXPECT_FALSE(server_.established());
  Shake();
  ASSERT_TRUE(server_.established());
  const std::string request(20'000, 'q');
  const std::string reply(100'000, 'r');
  SSL_write(client_.get(), request.data(), static_cast<int>(request.size()));
  server_.Seal("");
  server_.Seal(reply);
  EXPECT_EQ(Exchange(), request);
  std::string received(reply.size(), '\0');
  for (size_t at = 0, size = 0; at < received.size(); at += size)
    ASSERT_EQ(SSL_read_ex(client_.get(), &received[at], received.size() - at, &size), 1);
  EXPECT_EQ(received, reply);
}

TEST_F(TlsFilterTest, RefusesPlaintext) { EXPECT_THROW(server_.Open("GET / HTTP/1.1\r\n"), Error); }

TEST_F(TlsFilterTest, RefusesOldVersions) {
  SSL_set_security_level(client_.get(), 0);
  SSL_set_min_proto_version(client_.get(), TLS1_VERSION);
  SSL_set_max_proto_version(client_.get(), TLS1_1_VERSION);
  EXPECT_THROW(Shake(), Error);
}

TEST_F(TlsFilterTest, RefusesADamagedRecord) {
  Shake();
  SSL_write(client_.get(), "text", 4);
  std::string record = Drain(SSL_get_wbio(client_.get()));
  record.back() ^= 1;
  EXPECT_THROW(server_.Open(record), Error);
}

TEST(TlsContext, RefusesTheKeyOfAnotherCertificate) {
  EXPECT_THROW(TlsContext(KeyAndCertificates{SelfSigned().certificates, SelfSigned().key}), Error);
}

}  // namespace
}  // namespace millrace::net
