//! Which proxy the environment asks for, by the conventions that curl and Go share.
//!
//! ureq's own reading takes any variable for any scheme, and knows no subdomains, ports or networks.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

/// A proxy that is named and cannot be used is an error: going around it could send conversations the wrong way.
pub(crate) fn for_url(url: &Uri, environment: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>, String> {
    let variable = |name: &str| {
        // Under CGI, a request's `Proxy` header arrives as HTTP_PROXY.
        let is_forged = |name: &String| name == "HTTP_PROXY" && environment("REQUEST_METHOD").is_some();
        let names = [name.to_owned(), name.to_uppercase()].into_iter().filter(|name| !is_forged(name));
        names.filter_map(|name| Some((environment(&name)?, name))).find(|(value, _)| !value.trim().is_empty())
    };
    let is_https = url.scheme_str() == Some("https");
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
    let port = url.port_u16().unwrap_or(if is_https { 443 } else { 80 });
    let exempt = format!("localhost,127.0.0.0/8,::1,{}", variable("no_proxy").unwrap_or_default().0.to_lowercase());
    if exempt.split([',', ' ']).any(|entry| covers(entry, &host, port)) {
        return Ok(None);
    }
    let chosen = variable(if is_https { "https_proxy" } else { "http_proxy" }).or_else(|| variable("all_proxy"));
    let Some((value, name)) = chosen else { return Ok(None) };
    match Proxy::new(value.trim()) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => Ok(Some(proxy)),
        // The value is not repeated, since it may hold a password.
        _ => Err(format!("{name} must be the URL of an http or https proxy")),
    }
}

/// Whether an `entry` of NO_PROXY names the server.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let name = entry.strip_suffix(&format!(":{port}")).filter(|_| entry.parse::<IpAddr>().is_err()).unwrap_or(entry);
    let name = name.trim_matches(['[', ']']);
    let domain = name.trim_start_matches('*').trim_matches('.');
    match host.parse::<IpAddr>() {
        _ if name == "*" => true,
        Ok(address) => {
            name.parse() == Ok(address) || name.parse().is_ok_and(|net: ipnet::IpNet| net.contains(&address))
        }
        Err(_) => !domain.is_empty() && format!(".{host}").ends_with(&format!(".{domain}")),
    }
}

#[cfg(test)]
mod tests {
    /// The host of the proxy for `url`, under `variables` that are separated by semicolons.
    fn chosen(url: &str, variables: &str) -> String {
        let value = |name: &str| variables.split(';').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        super::for_url(&url.parse().unwrap(), |name| value(name).map(str::to_owned))
            .map_or_else(|error| error, |proxy| proxy.map_or("none".to_owned(), |proxy| proxy.host().to_owned()))
    }

    #[test]
    fn each_scheme_has_its_own_variable() {
        for (scheme, variables, expected) in [
            ("http", "HTTP_PROXY=a;HTTPS_PROXY=b;ALL_PROXY=c", "a"),
            ("https", "HTTP_PROXY=a;HTTPS_PROXY=b;ALL_PROXY=c", "b"),
            ("https", "HTTP_PROXY=a", "none"),
            ("http", "HTTPS_PROXY=b", "none"),
            ("https", "https_proxy=;ALL_PROXY=http://me:word@c:3128", "c"),
            ("https", "HTTPS_PROXY=a;https_proxy=b", "b"),
            ("http", "HTTP_PROXY=a;REQUEST_METHOD=GET", "none"),
            ("https", "ALL_PROXY=socks5://me:word@c", "ALL_PROXY must be the URL of an http or https proxy"),
        ] {
            assert_eq!(chosen(&format!("{scheme}://example.com/v1"), variables), expected, "{scheme} {variables}");
        }
    }

    #[test]
    fn no_proxy_knows_subdomains_ports_and_networks() {
        let cases: [(&str, &[&str], &[&str]); 6] = [
            ("example.com", &["*", "example.com", ".example.com", "other, EXAMPLE.com", "example.com:443"], &["", ","]),
            ("api.example.com:8443", &["example.com", "*.example.com", "example.com:8443"], &["ample.com", "com:443"]),
            ("192.0.2.7", &["192.0.2.7", "192.0.2.0/24", "192.0.2.7:443"], &["2.7", "192.0.2.8/30"]),
            ("[2001:db8::1]", &["2001:db8::1", "[2001:db8::1]:443", "2001:db8::/32"], &["2001:db8::1:443"]),
            ("localhost", &[""], &[]),
            ("127.0.0.2", &[""], &[]),
        ];
        for (host, exempting, others) in cases {
            for list in exempting.iter().chain(others) {
                let proxy = chosen(&format!("https://{host}/v1"), &format!("HTTPS_PROXY=a;NO_PROXY={list}"));
                assert_eq!(proxy == "none", exempting.contains(list), "{host} {list}");
            }
        }
    }
}
