"""Column names in other languages than English. Case, accents and punctuation are ignored.

Each field lists Latin-script names, then Russian and Greek, Chinese, Japanese and Korean ones. If two columns match one
field, the name listed first has priority. Names that imply a local time zone, such as 北京时间, are omitted on purpose.
"""

TRANSLATED_NAMES_BY_FIELD = {
    "vessel_id": "MMSI-Nummer numéro-MMSI MMSI号 船舶MMSI MMSI番号 MMSI번호 ммси "
    "水上移动通信业务标识码 九位码 해상이동업무식별번호 "
    "船舶ID 渔船ID 船舶编号 船舶识别码 船舶識別番号 선박ID 선박번호 선박식별번호 Schiffs-ID id-navire id-buque",
    "time": "Zeitstempel Zeitpunkt Datum-Zeit Datum-Uhrzeit Datum-und-Uhrzeit Zeit Uhrzeit "
    "horodatage date-heure date-et-heure heure temps fecha-hora fecha-y-hora marca-de-tiempo hora tiempo "
    "data-ora data-e-ora ora orario data-hora data-e-hora tempo tijdstempel datum-tijd tijdstip tijd "
    "tidsstempel tidsstämpel tidspunkt tidpunkt dato-tid tid klokkeslett aikaleima aika czas godzina "
    "дата-и-время дата-время время χρόνος ώρα "
    "定位时间 报位时间 位置时间 日期时间 时间戳 时间 UTC时间 接收时间 上报时间 采集时间 记录时间 更新时间 时刻 "
    "日時 受信日時 年月日時分秒 時刻 受信時刻 時間 タイムスタンプ 일시 수신일시 수신시각 수신시간 시각 시간",
    "date": "Datum fecha data dato päivämäärä дата ημερομηνία 日期 日付 年月日 날짜 일자",
    "lon": "Längengrad Laengengrad geographische-Länge geografische-Länge longitud longitudine lengtegraad længdegrad "
    "lengdegrad pituusaste długość-geograficzna долгота γεωγραφικό-μήκος 经度 經度 経度 경도",
    "lat": "Breitengrad geographische-Breite geografische-Breite latitud latitudine breedtegraad breddegrad leveysaste "
    "szerokość-geograficzna широта γεωγραφικό-πλάτος 纬度 緯度 위도",
    "sog_kn": "Fahrt-über-Grund Geschwindigkeit-über-Grund Geschwindigkeit Fahrt vitesse-fond vitesse-sur-le-fond "
    "vitesse velocidad-sobre-el-fondo velocidad velocità velocidade snelheid fart hastighed hastighet nopeus prędkość "
    "скорость ταχύτητα "
    "对地航速 對地航速 对地速度 航速 船速 対地速力 対地速度 対地船速 速力 速度 대지속력 대지속도 선속 속력 속도",
    "cog_deg": "Kurs-über-Grund Kurs route-fond route-sur-le-fond cap-fond rumbo-sobre-el-fondo rumbo rotta rumo koers "
    "kurssi курс πορεία 对地航向 對地航向 航迹向 航向 方向 対地針路 対地進路 針路 進路 대지침로 대지방위 침로",
    "heading_deg": "Steuerkurs cap-vrai cap proa prua 船首向 船艏向 航首向 艏向 真航向 船首方位 "
    "船首方向 선수방위 선수방향 헤딩",
    "status": "Navigationsstatus statut-de-navigation statut estado-de-navegación estado stato-di-navigazione "
    "stato статус 航行状态 航行狀態 导航状态 状态 航行状態 航海状態 항해상태 운항상태",
    "message_type": "Nachrichtentyp type-de-message tipo-de-mensaje 消息类型 报文类型 メッセージ種別 메시지유형",
    "name": "Schiffsname nom-du-navire nom-navire nom nombre-del-buque nombre-buque nombre nome-nave nome-do-navio "
    "nome "
    "scheepsnaam naam skibsnavn skipsnavn navn fartygsnamn namn nimi nazwa название название-судна όνομα "
    "船名 船舶名称 英文船名 中文船名 선박명 선명",
    "type": "Schiffstyp Schiffsart type-de-navire type-navire tipo-de-buque tipo-buque tipo-nave tipo-di-nave "
    "tipo-de-navio scheepstype skibstype skipstype fartygstyp alustyyppi typ-statku тип-судна "
    "船舶类型 船舶類型 船舶种类 船型 船種 선박종류 선박유형 선종",
    "call_sign": "Rufzeichen indicatif indicatif-d'appel indicativo distintivo nominativo roepnaam kaldesignal "
    "kallesignal позывной 呼号 呼號 呼出符号 コールサイン 호출부호",
    "imo": "IMO-Nummer numéro-IMO OMI IMO号 IMO番号 IMO번호",
    "length_m": "Schiffslänge Länge Laenge longueur eslora lunghezza comprimento lengte længde lengde längd длина "
    "船长 船長 长度 全長 선박길이 길이",
    "width_m": "Schiffsbreite Breite largeur manga larghezza boca breedte bredde bredd ширина "
    "船宽 船寬 宽度 全幅 船幅 선폭 폭",
    "draught_m": "Tiefgang tirant-d'eau calado pescaggio diepgang dybgang dypgang djupgående syväys zanurzenie осадка "
    "吃水 喫水 흘수",
    "destination": "Zielhafen Ziel destino destinazione bestemming destinasjon 目的地 目的港 仕向地 목적지",
}
