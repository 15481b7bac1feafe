#include "supervise/live/metrics_server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <sys/random.h>

#include <csignal>
#include <cstring>
#include <memory>

#include "analyze/diagnose.h"
#include "collect/clock.h"
#include "common/kernel_files.h"
#include "model/recording/reader.h"
#include "output/metrics.h"
#include "supervise/failure.h"

// libevent names these two, which glibc has only from 2.36.
void fill_randomly(void* bytes, size_t size) asm("arc4random_buf");
uint32_t random_word() asm("arc4random");
void fill_randomly(void* bytes, size_t size) {
  if (getrandom(bytes, size, 0) != static_cast<ssize_t>(size)) std::abort();
}
uint32_t random_word() {
  uint32_t word = 0;
  fill_randomly(&word, sizeof word);
  return word;
}

namespace memwhy {
namespace {

constexpr int kPatienceSeconds = 10;
constexpr int kLongestRequest = 16 << 10;

Descriptor listen_at(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  std::string host = colon == std::string::npos ? "" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  const int number = common::number<int>(port);
  if (std::to_string(number) != port || number < 1 || number > UINT16_MAX) {
    throw Failure(
        kBadInput,
        fmt::format("--metrics '{}' is not a port; write it as in 9464 or 0.0.0.0:9464", address));
  }
  const auto refuse = [&](const char* reason) {
    return Failure(kBadInput,
                   fmt::format("--metrics cannot listen on {}:{}: {}", host, port, reason));
  };
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found))
    throw refuse(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  Descriptor listener(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  if (setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    throw refuse(std::strerror(errno));
  return listener;
}

// However often it is asked, it works for a twentieth of the time at most.
struct Page {
  std::string recording;
  std::string text;
  Seconds fresh_until = 0;

  void refresh() {
    const Seconds now = read_clock(CLOCK_MONOTONIC);
    if (now < fresh_until) return;
    const Seconds before = work_done();
    try {
      const Evidence evidence = read_latest_attempt(recording);
      text = metrics_report(evidence, diagnose_growth(evidence));
    } catch (const std::exception& error) {
      trace::log("no metrics: {}", error.what());
      text.clear();
    }
    fresh_until = now + std::max(0.5, 20 * (work_done() - before));
  }
};

void answer(evhttp_request* request, void* served) {
  Page& page = *static_cast<Page*>(served);
  page.refresh();
  if (page.text.empty())
    return evhttp_send_error(request, HTTP_SERVUNAVAIL, "The recording cannot be read");
  evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                    "text/plain; version=0.0.4; charset=utf-8");
  if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
    evbuffer_add(evhttp_request_get_output_buffer(request), page.text.data(), page.text.size());
  evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
}

// Until memwhy closes `connection`.
void serve_until_closed(int listener, int connection, Page page) {
  setsid();
  std::signal(SIGPIPE, SIG_IGN);
  event_base* events = event_base_new();
  evhttp* server = events != nullptr ? evhttp_new(events) : nullptr;
  evhttp_bound_socket* bound =
      server != nullptr ? evhttp_accept_socket_with_handle(server, listener) : nullptr;
  if (bound == nullptr) return;
  evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_timeout(server, kPatienceSeconds);
  evhttp_set_max_headers_size(server, kLongestRequest);
  evhttp_set_max_body_size(server, 0);
  evhttp_set_cb(server, "/metrics", answer, &page);
  evhttp_set_gencb(
      server,
      [](evhttp_request* request, void*) {
        evhttp_send_error(request, HTTP_NOTFOUND, "Only /metrics is served");
      },
      nullptr);
  // Out of descriptors, it would try again at once, and spin.
  evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound),
                              [](evconnlistener*, void*) { usleep(20'000); });
  event_base_once(
      events, connection, EV_READ, [](int, short, void*) { _exit(0); }, nullptr, nullptr);
  event_base_dispatch(events);
}

}  // namespace

MetricsServer::MetricsServer(const std::string& address) : socket_(listen_at(address)) {}

int MetricsServer::serve(const std::string& recording) {
  helper_ = Helper("memwhy-metrics", {socket_.get()}, [&](int connection) {
    serve_until_closed(socket_.get(), connection, {recording});
  });
  socket_ = Descriptor();
  return helper_.pid();
}

}  // namespace memwhy
