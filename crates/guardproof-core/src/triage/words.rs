//! The vocabulary. Each list is whole words or phrases, as regexes apart by white space, where `_`
//! is a space and `~` is any ending.

use std::ops::Range;
use std::sync::OnceLock;

use itertools::Itertools;
use regex::bytes::{Regex, RegexBuilder};

pub(super) struct WordList {
    list: &'static str,
    regex: OnceLock<Regex>,
}

impl WordList {
    const fn new(list: &'static str) -> Self {
        Self { list, regex: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let any = self.list.split_whitespace().join("|");
            let any = any.replace('_', "[ -]").replace('~', "[a-z]*");
            let regex = RegexBuilder::new(&format!(r"\b(?:{any})\b")).unicode(false).build();
            regex.expect("the vocabulary is valid")
        })
    }

    pub fn spans<'t>(&'t self, text: &'t str) -> impl Iterator<Item = Range<usize>> {
        self.regex().find_iter(text.as_bytes()).map(|found| found.range())
    }

    /// `text` is ASCII.
    pub fn first<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.spans(text).next().map(|span| &text[span])
    }

    pub fn is(&self, word: &str) -> bool {
        self.first(word) == Some(word)
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    pub fn replaced(&self, text: &str, with: &str) -> String {
        String::from_utf8_lossy(&self.regex().replace_all(text.as_bytes(), with.as_bytes())).into()
    }
}

/// What starts a clause that names an occasion.
pub(super) static OCCASION: WordList = WordList::new(
    r"when(ever)? after(wards)? once if upon following as_soon_as (every|each|any)_time
    in_(the_)?(event|case)_of in_response_to as_(a_result|part)_of for_(each|every) triggered_by
    on at during",
);

/// These start other phrases too, and so count only before a word of [`WRITE`].
pub(super) static LOOSE_OCCASION: WordList = WordList::new(r"on at during for_(each|every) if");

pub(super) static WRITE: WordList = WordList::new(
    r"(over|re)?writ(e|es|ing|ten) chang~ updat~ edit(s|ed|ing)? modif~ mutat~ alter(s|ed|ing)?
    delet~ remov~ eras~ drop~ insert~ add(s|ed|ing|ition)? creat~ sav(e|es|ed|ing) commit~ put patch~
    upsert~ resets? resetting rotat~ revo[ck]~ (un|re)?publish~ (re)?deploy~ releas~ import~ upload~
    migrat~ log(s|ged|ging)?_?(out|off|in) sign(s|ed|ing)?_?(out|off|in|up) (de|re)?activat~
    (dis|en)abl~ suspen[ds]~ (un)?ban(s|ned|ning)? (un)?block~ (un)?lock(s|ed|ing|out)? cancel~
    (up|down)grad~ renam~ mov(e|es|ed|ing) merg~ transfer~ archiv~ restor~ recover~ refund~ pay(s|ment)?
    paid purchas~ checkout complet~ approv~ reject~ accept~ submi[st]~ (re|un)?assign~ grant~ toggl~
    flip~ switch~ adjust~ correct(s|ed|ion) (un|re)?install~ (un)?link(ed|ing) (un)?subscrib~ clos(e|es|ed|ing|ure)
    terminat~ offboard~ reload~ regenerat~ replac~ promot~ demot~ rollback enrol~ redeem~ redemption
    leaves joins placed sold ships shipped shipment withdraw~ ingest~ push(es|ed)? registration",
);

/// Occasions that are not writes: mishaps, and reads.
pub(super) static NO_WRITE: WordList = WordList::new(
    r"fail(s|ure|ures)? failing has_failed errors? crash~ down unavailable unreachable outages? times_out
    timeouts? offline full overload~ pressure restart~ start_?up shut_?down disconnect~ corrupt~ runs_(out|low)
    (is|are|gets?|becomes?)_(slow|low|empty|cold) exceed~ cache_miss
    (user|client|visitor|customer)_(opens|views|visits|reads|loads|browses|searches|scrolls) is_(read|viewed|accessed|requested)",
);

/// What a write does to a key.
pub(super) static ACTION: WordList = WordList::new(
    r"invalidat~ evict~ purg~ flush~ revo[ck]~ clear(s|ed|ing)? bust(s|ed|ing)? expire[sd]? expiring
    delet~ remov~ drop(s|ped|ping)? discard~ destroy~ wip(e|es|ed|ing) eras~ terminat~ kill~ kick~
    end(s|ed)? void(s|ed)? empt(y|ies|ied) resets? blacklist~ denylist~ blocklist~ refresh(es|ed)?
    re_?buil[dt]s? re_?comput~ re_?calculat~ re_?generat~ re_?index~ re_?load(s|ed)? re_?populat~
    re_?issue[sd]? re_?render~ rotate[sd]? overwrit~ replace[sd]? release[sd]? update[sd]? cancel(s|l?ed)?
    disable[sd]? deactivate[sd]? close[sd]? unset nuke[sd]? prune[sd]? clean(s|ed)?(_?up)? tid(y|ies)_up
    thr(ow|ows|own)_(away|out) (log|sign)(s|ed|ged)?(_[a-z']+){0,3}?_(out|off) re_?login re_?authenticat~
    mark(s|ed)?(_[a-z']+){0,5}?_(stale|invalid|dirty|expired) stops?_working no_longer (be|is|are|becomes?)_(gone|invalid|rejected|unusable)
    (not|never)_(be_)?(serve[sd]?|return(s|ed)?|accepted|survive|remain|work) surviv(e|es) remains? loses? is_left
    outlives? go(es)?_away disappears?",
);

/// Nouns that are spelt like an action.
pub(super) static NOT_AN_ACTION: WordList = WordList::new(
    r"refresh_tokens? (password_)?reset_(tokens?|links?|codes?|emails?) clear_(error|message|explanation)s?
    (a|an)_(clear|empty) (front|back)_end end_users? end_to_end",
);

/// Things that live under keys.
pub(super) static KEYED: WordList = WordList::new(
    r"cach(e|es|ed|ing) entry entries sessions? tokens? jwts? keys? views? index(es)? indices counters?
    cookies? codes? links? urls? locks? thumbnails? rollups? sitemaps? snapshots? cdn redis memcached?
    memoi[sz]ed namespaces? prefix logins? devices? credentials? otps? nonces? aggregat~ totals? counts? derived denormali[sz]ed leaderboards? summary feeds?
    (log|sign)(s|ed|ged)?(_[a-z']+){0,3}?_(out|off) re_?login re_?authenticat~ re_?index~ invalidat~ evict~ purg~",
);

/// Relations that a key's name can carry, so that they need no trace.
pub(super) static OWNERSHIP: WordList = WordList::new(
    r"((that|which)_(is_|are_|was_|were_)?)?(belong~_to|owned_by|held_(by|on)|issued_(to|for)|keyed_(by|on)|scoped_to|stored_(for|under|in)|cached_(for|under|in)|prefixed_(with|by)|(start|begin)~_with|match(es|ing)?)
    (associated_with|tied_to|bound_to|linked_to)_((the|that|this|a|their)_)?(user|account|tenant|customer|client|device|session|them)
    in_(that|this)_(tenant|account|namespace|workspace|organi[sz]ation) except_the_(current|new)_[a-z]+
    so_that_.* (sure|ensure|ensures|require|requires)_that",
);

/// A set that is known only by its relation to something else.
pub(super) static RELATION: WordList = WordList::new(
    r"(with|over|under|inside|behind|against|on|in)_(it|that|their) appears?_(on|in) of_(each|every|all|its)_[a-z]+
    depend~ deriv~_(from|data|values|results) comput(ed|ations?)_(from|on) assigned_to whichever downstream upstream cascad~ transitive~ affected impacted touched referenc~ refer(s|ring)?_to
    inherit~ descendants? ancestors? child(ren)? parents? subtree sub_?(folders?|groups?|categories) nested
     embed~ linked wherever anywhere everything_(that|which) based_on rel(y|ies|ying)_on
    (its|their|the_[a-z]+'s)_(members|followers|subscribers|friends|consumers|holders|users) mutual
    (users|members|everyone|anyone|accounts)_(with|in|under|of)
    whose in_which to_which for_which where
    (that|which)_(it|they|was|were|is|are|has|have|had|use|read|show|display|include|contain|list|mention|point|touch|share|hold|[a-z]+ed|[a-z]+[^s'\x20]s_(it|them|the|that|this|to|on|from))
    (containing|using|including|mentioning|showing|displaying|touching|involving|listing|linking|pointing|reading|featuring|holding|sharing)_(it|them|the|that|this|to|a|an|its|their)
    (built|made|computed|calculated|generated|created|produced|issued|rendered|trained|encrypted|signed|granted|obtained|minted|assembled|fed|sourced)_(from|with|on|by|using|through|via|under)
    [a-z]{3,}s_(it_[a-z]+(s|ed)|they_[a-z]+) ([a-z]{3,}s|entry|key|page|view|cache|data|content|anything|session|token)_(that|which)
    [a-z]{3,}s_[a-z]+ing_(it|them|the|that|this|on|to) [a-z]{3,}s_[a-z]+ed_(from|with|by|using|through|via)",
);

/// The name of a cache or view, and signing out, whose words say nothing about the concern.
pub(super) static STORE_NAME: WordList = WordList::new(
    r"the_([a-z]+_){1,2}(cache|view|index) cached_[a-z]+ log(s|ged)?(_[a-z']+){0,3}?_(out|off|in)",
);

/// Of anything but data, this is a matter of style.
pub(super) static CONSISTENCY: WordList = WordList::new(r"(in)?consisten(cy|t|tly)");

/// Qualifiers that only a person can settle.
pub(super) static VAGUE: WordList = WordList::new(
    r"heavy big bad weak main usual recent nearby leftover doubtful non_[a-z]+
    relevant related associated appropriate~ (un)?necessary (un)?needed need required_ones proper~ correct(ly)?
    accordingly corresponding pertinent applicable (un)?suitabl~ sensibl~ reasonabl~ important critical
    sensitive suspicious risky unusual excessive significant~ major minor some certain several various most
    selected selective~ specific similar stale outdated obsolete old_[a-z]+s(_when|$) older unused inactive idle
    (un)?trusted_[a-z]+s orphan~ irrelevant redundant expensive popular hot high_(value|risk|priority) low_(value|priority)
    the_right what(ever)? stuff things? something etc and_so_on makes?_sense matters? possibly maybe perhaps
    (if|as|when|where)_(possible|required) handle[sd]? deal_with intelligent~ smart~ gracefully efficient~
    meaningful substantial~ key_(pages|data|views) potentially likely might questionable dubious compromised enough discretion
    may_(be|also|do) could consider tr(y|ies)_to ideally preferably optional~ usually typically sometimes partial~ partly
    few many minimal subset a_lot much worth unless does_anything (not|never)_do
    un[a-z]+(ed|able)_[a-z]+s [a-z]+(ous|ible)_[a-z]+s",
);

/// Properties of freshness or distribution, whatever they are said of.
pub(super) static FRESHNESS: WordList = WordList::new(
    r"fresh(ness|er)? stale(ness)? up_to_date out_of_(date|sync) outdated eventual~ coheren~
    (strong~|session|cache)_(in)?consisten~ (in)?consisten~_(with|between) caches?_([a-z]+_){1,4}(in)?consisten(cy|t)
    (older|newer)_than reflects?_the_(database|source) (be|is|are|remains?)_current
    (match(es)?|mirrors?|differs?_from)_the_(database|source|origin) never_differs? same_sequence
    (visible|appears?|takes?_effect)_(to_all|everywhere|immediately|within) (applied|seen)_in_order often_enough
    converg~ diverg~ in_sync sync(s|ed)?_with synchroni[sz]~ real_?time lag(s|ging)? propagat~ linear[i]z~ lineari[sz]~
    monotonic~ read_(your|my|after)_(own_)?writes? causal~ ttls? time_to_live lifetimes? (short|long)_lived max_age
    hit_(rate|ratio) miss_(rate|ratio) jitter~ clock_skew replicat~ split_brain quorum lru lfu least_(recently|frequently)
    (latest|newest|most_recent|current)_(state|data|information|values?|versions?|prices?|writes?|roles|permissions) (stays?|kept|keeps?(_[a-z]+){1,4})_current same_([a-z]+_)?(on|across|in|for)_(all|every) ages?_out
    (same|identical)_(value|version|order|data|state|view)s? drift~ order_they_were evenly uniformly hot_(keys?|spots?) (seconds?|minutes?|hours?|falls?)_behind",
);

pub(super) static TIMING: WordList = WordList::new(
    r"[0-9]+_?(ms|s|secs?|mins?|h) (milli)?seconds (within|under|than|by|every|most)_(a_|one_|1_)?second minutes? hours? days? weeks? months? hourly daily nightly weekly
    midnight periodic~ regularly intervals? schedule[ds]? polled polling latency p9[059] delay~ promptly timely
    quickly soon instantly right_away time[sd]?_out timeouts? expires? expir(y|ation)_times? inactivity ages? deadline",
);

pub(super) static DISTRIBUTION: WordList = WordList::new(
    r"replicas? regions? shards? (all|every|each|any|other|two|across|between|over|through|among)_([a-z]+_)?(nodes?|clusters?|servers?|instances?|pods?|zones?|locations?)
    data_?cent(er|re)s? distributed globally worldwide partitions? edge_(locations|servers) (dis)?agree~",
);

/// What timing and distribution must be said of, to be about the state of data.
pub(super) static DATA: WordList = WordList::new(
    r"cach~ entry entries keys? sessions? tokens? codes? data values? reads? readers? writes? updates? changes?
    views? index~ results? counts? counters? flags? permissions? prices? invalidat~ evict~ refresh~ recomput~
    rebuilt reflects? sync~ replicas? visible edits appears? logins accurate content feeds? state revo[ck]~ expir~",
);

pub(super) static EXPERIENCE: WordList = WordList::new(
    r"ui ux user_(interface|experience) friendly intuitive easy usab~ accessib~ screen_readers? responsive
    looks?_good buttons? spinners? toasts? banners? dialogs? modals? tooltips? dark_mode fonts? colou?rs? layout
    animat~ highlight~ screens? (is|are)_shown onboarding locali[sz]~ translate[sd]? redirect~ confirmation (error|success|warning|helpful|clear)_messages?
    (show|display|present)s?_(a|an) ^(show|display|ask|warn|prompt|notify|send|inform|tell) notif(y|ied) informed
    (users?|admins?|operators?|customers?)_(can|should_be_able|must_be_able) snappy smooth~ seamless~ delight~ explanation
    loads?_(fast|quickly|in|within|under) respon(d|ds|se)_(times?|in|within) taken_(back_)?to page_(reload|refresh) look_and_feel consistent_look",
);

pub(super) static ROBUSTNESS: WordList = WordList::new(
    r"graceful~ robust~ resilien~ reliab~ fault_toleran~ tolerates? fall(s|ing)?_?back fail_?over retr(y|ies|ied)
    backoff circuit_breakers? degrad~ crash~ outages? unavailable keeps?_working reconnect~ malformed
    (bad|invalid)_input validat(e|es|ed|ion) saniti[sz]~ idempoten~ leaks? scal(e|es|able|ability) throughput
    rate_limit(ed|ing)?_(login|requests|the) stampedes? exceptions? error_handling failures? recovers? restarts?
    error_codes? not_break not_lose without_losing",
);

pub(super) static OPERATIONS: WordList = WordList::new(
    r"logs logging (be|is|are)_logged ^log ^record audit~ monitor~ alert~ metrics? observab~ tracing telemetry on_call
    runbooks? backups? backed_up uptime downtime availability_(of|must|should) highly_available sla health_checks? documented documentation
    conventions? maintainab~ to_maintain coverage tested tests? budget costs?_(must|should) configurable
    environment_variables? docker kubernetes roll_back reversible complian~ gdpr hipaa pci operators?_can naming cli
    retention retain(s|ed)? paged memory_(use|usage|limit) [gm]b_of deployable be_restored ships?_a",
);

pub(super) static INTEGRITY: WordList = WordList::new(
    r"integrity race_conditions? corrupt~ atomic(ity)? acid transactions? durab~ unique foreign_keys? checksums? data_loss (be|is|are)_lost
    encrypt~ hashed tls https httponly secure(ly)? injection xss least_privilege consistent_state orphaned_in",
);

/// Words that cannot be the name in a suggested pattern.
pub(super) static FILLER: WordList = WordList::new(
    r"a an the all any every each its their his her my our your that this these those of for from in on to with by
    and or is are be been gets? must should shall will has have not no it they when after if old new other entire
    whole own existing active corresponding local edge stored redis memcached? cdn cach(e|es|ed) entry entries
    keys? copy copies values? data materiali[sz]ed system also then immediately s
    return served previous daily everything anything",
);
